// SPDX-License-Identifier: MIT

//! The page that lists the keys.

use super::page::Listing;

const KEYS: [(&str, &str); 16] = [
    ("Up Down j k", "move; also PgUp, PgDn, Home and End"),
    (
        "Tab",
        "switch between the functions, the call tree and kept calls",
    ),
    (
        "Enter",
        "show details or a kept call; in a tree, fold or unfold",
    ),
    ("d", "show the details, also from a tree"),
    ("c", "show the callers"),
    ("e", "show the callees"),
    ("Esc", "end the search, or go back"),
    ("/", "search: narrows a list, and finds in a tree"),
    ("n", "go to the next match in a tree"),
    (
        "Left Right",
        "sort by another column; in a tree, fold and unfold",
    ),
    ("s S", "sort by the next or previous column"),
    ("r", "reverse the order"),
    ("+ -", "unfold or fold all below the cursor"),
    ("%", "percentages of the whole, or of the parent"),
    ("p Space", "pause or resume fprof top"),
    ("q", "quit"),
];

pub fn list() -> Listing {
    Listing {
        title: "help".into(),
        heading: format!("{:13}Action", "Key"),
        items: KEYS
            .iter()
            .map(|(keys, action)| format!("{keys:13}{action}").into())
            .collect(),
    }
}
