// SPDX-License-Identifier: MIT

//! A list of lines with a cursor, whatever they show.

use super::{calls, details, functions::Functions, help, tree::Tree, Data};
use crate::model::{Symbol, SymbolId};
use ratatui::crossterm::event::KeyCode;
use std::hash::BuildHasher;

/// What a line is about, in terms that outlast an update of the data.
pub type Identity = u64;

/// Returns the identity of `symbol` below the line `parent`, or below none for 0.
pub fn identity(parent: Identity, symbol: &Symbol) -> Identity {
    foldhash::quality::FixedState::default().hash_one((parent, symbol))
}

/// Whether a search for `text` finds `label`, in whatever case.
pub fn matches(label: &str, text: &str) -> bool {
    label.to_lowercase().contains(&text.to_lowercase())
}

#[derive(Default)]
pub struct Item {
    pub text: String,
    pub symbol: Option<SymbolId>,
    pub identity: Identity,
    pub depth: usize,
}

impl From<String> for Item {
    fn from(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }
}

#[derive(Default)]
pub struct Listing {
    pub title: String,
    pub heading: String,
    pub items: Vec<Item>,
}

pub enum Content {
    Functions(Functions),
    Tree(Tree),
    Details(Symbol),
    Calls,
    Call(calls::Call),
    Help,
}

pub struct Page {
    pub content: Content,
    pub search: String,
    pub listing: Listing,
    pub cursor: usize,
    /// The first line on the screen, and how many fit.
    pub scroll: usize,
    height: usize,
    /// The width that `listing` was made for, unless it is out of date.
    width: Option<usize>,
    /// The line to put the cursor on when it is made again.
    wanted: Option<Identity>,
}

impl Page {
    pub fn new(content: Content) -> Self {
        Self {
            content,
            search: String::new(),
            listing: Listing::default(),
            cursor: 0,
            scroll: 0,
            height: 1,
            width: None,
            wanted: None,
        }
    }

    pub fn item(&self) -> Option<&Item> {
        self.listing.items.get(self.cursor)
    }

    pub fn width(&self) -> Option<usize> {
        self.width
    }

    /// Has the lines made again. A cursor on the first line stays there, and any other follows its line.
    pub fn invalidate(&mut self) {
        let followed = self
            .item()
            .map(|item| item.identity)
            .filter(|id| self.cursor > 0 && *id != 0);
        self.wanted = self.wanted.or(followed);
        self.width = None;
    }

    /// Brings the lines up to date, and scrolls so that the cursor is visible.
    pub fn lay_out(&mut self, data: &Data, width: usize, height: usize) {
        if self.width.replace(width) != Some(width) {
            self.listing = match &self.content {
                Content::Functions(functions) => functions.list(data, &self.search, Some(width)),
                Content::Tree(tree) => tree.list(data, width),
                Content::Details(symbol) => details::list(data, symbol, width),
                Content::Calls => calls::list(data, &self.search, Some(width)),
                Content::Call(call) => call.list(data),
                Content::Help => help::list(),
            };
        }
        let items = &self.listing.items;
        let wanted = self
            .wanted
            .take()
            .and_then(|id| items.iter().position(|item| item.identity == id));
        self.cursor = wanted
            .unwrap_or(self.cursor)
            .min(items.len().saturating_sub(1));
        self.height = height.max(1);
        self.scroll = self.scroll.min(items.len().saturating_sub(self.height));
        self.scroll = self
            .scroll
            .clamp((self.cursor + 1).saturating_sub(self.height), self.cursor);
    }

    /// Narrows a list, or goes to the next match in a tree. Returns whether there is one.
    pub fn find(&mut self, text: String, data: &Data) -> bool {
        let from = self.item().map_or(0, |item| item.identity);
        self.search = text;
        self.invalidate();
        let found = match &mut self.content {
            _ if self.search.is_empty() => return true,
            Content::Tree(tree) => tree.reveal(data, &self.search, from),
            Content::Call(call) => call.reveal(&self.search, from),
            _ => return true,
        };
        self.wanted = found.or(self.wanted);
        found.is_some()
    }

    pub fn press(&mut self, code: KeyCode, data: &Data) {
        match code {
            KeyCode::Up | KeyCode::Char('k') => self.cursor = self.cursor.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => self.cursor += 1,
            KeyCode::PageUp => self.cursor = self.cursor.saturating_sub(self.height),
            KeyCode::PageDown => self.cursor += self.height,
            KeyCode::Home | KeyCode::Char('g') => self.cursor = 0,
            KeyCode::End | KeyCode::Char('G') => self.cursor = self.listing.items.len(),
            _ => {
                match &mut self.content {
                    Content::Functions(functions) => functions.press(code, data),
                    Content::Tree(tree) => {
                        self.cursor = tree.press(code, data, &self.listing.items, self.cursor)
                    }
                    Content::Call(call) => {
                        if let Some(item) = self.listing.items.get(self.cursor) {
                            call.press(code, item.identity);
                        }
                    }
                    Content::Details(_) | Content::Calls | Content::Help => {}
                }
                self.invalidate();
            }
        }
    }
}
