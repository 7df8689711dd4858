// SPDX-License-Identifier: MIT

//! Drawing a [`Browser`], and passing it the keys.

use super::page::Content;
use super::{Browser, Flow};
use crate::text::printable;
use anyhow::{ensure, Context, Result};
use ratatui::crossterm::event::{self, Event};
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Stylize;
use ratatui::text::{Line, Text};
use ratatui::{DefaultTerminal, Frame};
use rustix::event::{poll, PollFd, PollFlags, Timespec};
use std::io::{self, IsTerminal};
use std::time::Duration;

/// The longest wait for a key, after which the caller can look for signals.
const LONGEST_WAIT: Duration = Duration::from_millis(200);

/// The terminal in full-screen mode, until this is dropped.
pub struct Terminal {
    screen: DefaultTerminal,
    outdated: bool,
}

impl Terminal {
    /// Fails with `advice` unless standard output is a terminal.
    pub fn require(advice: &str) -> Result<()> {
        ensure!(
            io::stdout().is_terminal(),
            "the output is not a terminal; {advice}"
        );
        Ok(())
    }

    /// Takes over the terminal.
    pub fn open() -> Result<Self> {
        Ok(Self {
            screen: ratatui::try_init().context("cannot take over the terminal")?,
            outdated: true,
        })
    }

    /// Makes the next [`Self::step`] draw, although no key was pressed.
    pub fn refresh(&mut self) {
        self.outdated = true;
    }

    /// Draws if need be, and waits for a key no longer than `patience`.
    pub fn step(&mut self, browser: &mut Browser, patience: Duration) -> Result<Flow> {
        if std::mem::take(&mut self.outdated) {
            self.screen.draw(|frame| draw(frame, browser))?;
        }
        // crossterm would read a terminal that has hung up for ever, so the wait is ours.
        for wait in [Duration::ZERO, patience.min(LONGEST_WAIT)] {
            if hangs_up_within(wait) {
                return Ok(Flow::Quit);
            }
            self.outdated = event::poll(Duration::ZERO)?;
            if self.outdated {
                break;
            }
        }
        Ok(match self.outdated.then(event::read).transpose()? {
            Some(Event::Key(key)) => browser.press(key),
            _ => Flow::Continue,
        })
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        // A terminal that has hung up needs no restoring.
        let _ = ratatui::try_restore();
    }
}

/// Waits for input or a signal, and returns whether the terminal has gone.
fn hangs_up_within(wait: Duration) -> bool {
    let output = io::stdout();
    let mut terminal = [PollFd::new(&output, PollFlags::IN)];
    let waited = poll(&mut terminal, Timespec::try_from(wait).ok().as_ref());
    waited.is_ok() && terminal[0].revents().contains(PollFlags::HUP)
}

/// Only bold and reverse video are used, so that it reads the same with `NO_COLOR` and any theme.
fn draw(frame: &mut Frame<'_>, browser: &mut Browser) {
    let notes = browser
        .data
        .caveats
        .len()
        .min(usize::from(frame.area().height) / 4) as u16;
    let [one, notes] = [1, notes].map(Constraint::Length);
    let areas = Layout::vertical([one, notes, one, Constraint::Fill(1), one]).areas(frame.area());
    let [title, notes, heading, body, footer] = areas;
    browser
        .page
        .lay_out(&browser.data, body.width.into(), body.height.into());

    let page = &browser.page;
    let visible = page
        .listing
        .items
        .iter()
        .enumerate()
        .skip(page.scroll)
        .take(body.height.into());
    for ((index, item), area) in visible.zip(body.rows()) {
        let line = Line::raw(&item.text);
        frame.render_widget(
            if index == page.cursor {
                line.reversed()
            } else {
                line
            },
            area,
        );
    }
    let caveats = browser
        .data
        .caveats
        .iter()
        .map(|line| Line::raw(printable(line)));
    frame.render_widget(
        Line::raw(printable(&title_of(browser))).reversed().bold(),
        title,
    );
    frame.render_widget(Text::from_iter(caveats), notes);
    frame.render_widget(Line::raw(&page.listing.heading).bold(), heading);
    frame.render_widget(Line::raw(printable(&footer_of(browser))).reversed(), footer);
}

fn title_of(browser: &Browser) -> String {
    let page = &browser.page;
    let verb = match browser.paused {
        None => "tui",
        Some(false) => "top",
        Some(true) => "top [paused]",
    };
    let search = if page.search.is_empty() {
        String::new()
    } else {
        format!("  /{}", page.search)
    };
    let count = page.listing.items.len();
    format!(
        "fprof {verb}: {}{search}  ({}/{count})",
        page.listing.title,
        count.min(page.cursor + 1)
    )
}

fn footer_of(browser: &Browser) -> String {
    let pause = if browser.paused.is_some() {
        "p pause  "
    } else {
        ""
    };
    let keys = match browser.page.content {
        Content::Functions(_) => "/ search  s sort  Enter details  c callers  Tab tree",
        Content::Tree(_) => "/ search  Enter fold  c callers  e callees  Tab list",
        Content::Details(_) => "Enter follow  c callers  e callees  Esc back",
        Content::Calls => "/ search  Enter open  d details  Tab list",
        Content::Call(_) => "/ search  Enter fold  d details  Esc back",
        Content::Help => "Esc back",
    };
    match (&browser.typing, browser.message) {
        (Some(text), _) => format!("search: {text}"),
        (None, Some(message)) => message.into(),
        (None, None) => format!("q quit  {pause}{keys}  ? help"),
    }
}
