// SPDX-License-Identifier: MIT

//! The full-screen views that `top` and `tui` share.

mod calls;
mod details;
mod functions;
mod help;
mod page;
mod terminal;
mod tree;

pub use terminal::Terminal;

use crate::analysis::calls::Story;
use crate::analysis::{Direction, Explorer, Field, Grouping, Groups, Paths, Shape, Summary};
use crate::model::{demangle, Profile, Symbol};
use crate::text::printable;
use crate::views::{calls::legend, caveats, report::Style};
use anyhow::Result;
use page::{Content, Page};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// One profile, in the forms that the pages need.
#[derive(Default)]
pub struct Data {
    explorer: Explorer,
    summary: Summary,
    shape: Shape,
    style: Style,
    caveats: Vec<String>,
    stories: Vec<Story>,
}

impl Data {
    /// Prepares `profile`. `select` chooses its paths, if it has any.
    pub fn new(
        profile: Profile,
        stories: Vec<Story>,
        select: impl FnOnce(Profile) -> Result<Paths>,
    ) -> Result<Self> {
        let all = profile.merged();
        let shape = Shape::new(&profile.info, &all);
        let groups = Groups::new(&profile.symbols, Grouping::Function);
        let summary = Summary::new(&all, &groups, shape);
        let mut data = Self {
            caveats: caveats::of_rows(&profile.info, shape, summary.rows.iter()),
            summary,
            shape,
            ..Self::default()
        };
        let has_paths = !all.calls.is_empty() || !all.samples.is_empty();
        let mut paths = match has_paths {
            true => select(profile)?,
            false => Paths::none(profile),
        };
        if paths.are_untimed() {
            paths.count_calls(&[]);
        }
        data.explorer = Explorer::new(paths);
        data.caveats.extend(legend(&stories));
        data.stories = stories;
        Ok(data)
    }

    /// Shows sums per second of the profile's duration.
    pub fn with_rates(mut self) -> Self {
        self.style.interval = self.paths().info.duration();
        self
    }

    /// Returns the caveats, the functions and the kept calls as lines, for output that is no screen.
    pub fn plain_lines(&self, sort: Option<Field>) -> Vec<String> {
        let functions = functions::Functions::new(sort).list(self, "", None);
        let calls = (!self.stories.is_empty()).then(|| calls::list(self, "", None));
        let tables = [functions].into_iter().chain(calls).flat_map(|listing| {
            let rows = listing.items.into_iter().map(|item| item.text);
            [listing.heading].into_iter().chain(rows)
        });
        let caveats = self
            .caveats
            .iter()
            .map(|line| format!("# {}", printable(line)));
        caveats.chain(tables).collect()
    }

    /// Names a symbol, also one that is missing from this interval.
    fn label(&self, symbol: &Symbol) -> String {
        let id = self.paths().symbols.find(symbol);
        id.map_or_else(
            || demangle(&symbol.name).into(),
            |id| self.paths().labels[id].into(),
        )
    }

    fn paths(&self) -> &Paths {
        &self.explorer.paths
    }
}

/// Whether the user wants to go on.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Flow {
    /// Yes.
    Continue,
    /// No.
    Quit,
}

/// The state of the screen.
pub struct Browser {
    data: Data,
    page: Page,
    /// The pages that Esc goes back to.
    history: Vec<Page>,
    /// The search text while it is being typed.
    typing: Option<String>,
    /// For a live view, whether it is paused.
    paused: Option<bool>,
    message: Option<&'static str>,
}

impl Browser {
    /// Browses a saved profile, starting with its kept calls or its tree if it has such.
    pub fn saved(data: Data) -> Self {
        let content = match data.paths().tree.is_empty() {
            _ if !data.stories.is_empty() => Content::Calls,
            true => Content::Functions(functions::Functions::new(None)),
            false => Content::Tree(tree::Tree::new(&data, None)),
        };
        Self::new(data, content, None)
    }

    /// Waits for [`Self::update`], starting with the functions.
    pub fn live(sort: Option<Field>) -> Self {
        let data = Data {
            caveats: vec!["collecting the first interval".into()],
            ..Data::default()
        };
        Self::new(
            data,
            Content::Functions(functions::Functions::new(sort)),
            Some(false),
        )
    }

    fn new(data: Data, content: Content, paused: Option<bool>) -> Self {
        Self {
            data,
            page: Page::new(content),
            history: Vec::new(),
            typing: None,
            paused,
            message: None,
        }
    }

    /// Whether the user has frozen a live view.
    pub fn is_paused(&self) -> bool {
        self.paused == Some(true)
    }

    /// Shows the next interval, keeping the pages and what is selected in them.
    pub fn update(&mut self, data: Data) {
        self.data = data;
        self.history
            .iter_mut()
            .chain([&mut self.page])
            .for_each(Page::invalidate);
    }

    fn press(&mut self, key: KeyEvent) -> Flow {
        self.message = None;
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return Flow::Quit
            }
            code if self.typing.is_some() => self.type_search(code),
            KeyCode::Char('q') => return Flow::Quit,
            KeyCode::Char('/') => self.typing = Some(String::new()),
            KeyCode::Char('p' | ' ') if self.paused.is_some() => {
                self.paused = Some(!self.is_paused())
            }
            KeyCode::Char('n') => self.search(self.page.search.clone()),
            KeyCode::Char('?' | 'h') | KeyCode::F(1) => self.open(Content::Help),
            KeyCode::Char('c') => self.open_tree(Direction::Callers),
            KeyCode::Char('e') => self.open_tree(Direction::Callees),
            KeyCode::Char('d') => self.open_details(),
            KeyCode::Enter if matches!(self.page.content, Content::Calls) => self.open_call(),
            KeyCode::Enter if !matches!(self.page.content, Content::Tree(_) | Content::Call(_)) => {
                self.open_details()
            }
            KeyCode::Tab => self.switch(),
            KeyCode::Esc | KeyCode::Backspace => self.back(),
            code => self.page.press(code, &self.data),
        }
        Flow::Continue
    }

    fn type_search(&mut self, code: KeyCode) {
        let mut text = self.typing.take().unwrap_or_default();
        match code {
            KeyCode::Enter => return self.search(text),
            KeyCode::Esc => return self.search(String::new()),
            KeyCode::Backspace => drop(text.pop()),
            KeyCode::Char(c) => text.push(c),
            _ => {}
        }
        // A list narrows as one types. A tree would jump about.
        if matches!(self.page.content, Content::Functions(_) | Content::Calls) {
            self.search(text.clone());
        }
        self.typing = Some(text);
    }

    fn search(&mut self, text: String) {
        if !self.page.find(text, &self.data) {
            self.message = Some("no match");
        }
    }

    fn selected(&self) -> Option<Symbol> {
        let subject = match &self.page.content {
            Content::Details(function) => Some(function.clone()),
            _ => None,
        };
        let under_cursor = self.page.item().and_then(|item| item.symbol);
        under_cursor
            .map(|id| self.data.paths().symbols[id].clone())
            .or(subject)
    }

    fn open(&mut self, content: Content) {
        self.history
            .push(std::mem::replace(&mut self.page, Page::new(content)));
    }

    fn open_details(&mut self) {
        let shown =
            |symbol: &Symbol| matches!(&self.page.content, Content::Details(s) if s == symbol);
        if let Some(symbol) = self.selected().filter(|symbol| !shown(symbol)) {
            self.open(Content::Details(symbol));
        }
    }

    fn open_call(&mut self) {
        let index = self.page.item().map(|item| item.identity as usize - 1);
        if let Some(story) = index.and_then(|index| self.data.stories.get(index)) {
            let call = calls::Call::new(&self.data, story, self.page.width());
            self.open(Content::Call(call));
        }
    }

    fn open_tree(&mut self, direction: Direction) {
        if let (true, Some(symbol)) = (self.require_paths(), self.selected()) {
            self.open(Content::Tree(tree::Tree::new(
                &self.data,
                Some((symbol, direction)),
            )));
        }
    }

    fn require_paths(&mut self) -> bool {
        let has_paths = !self.data.paths().tree.is_empty();
        self.message = (!has_paths).then_some("no call paths; they need -m paths, graph or sample");
        has_paths
    }

    fn switch(&mut self) {
        let has_calls = !self.data.stories.is_empty();
        let content = match self.page.content {
            Content::Tree(_) if has_calls => Some(Content::Calls),
            Content::Functions(_) if has_calls && self.data.paths().tree.is_empty() => {
                Some(Content::Calls)
            }
            Content::Functions(_) => self
                .require_paths()
                .then(|| Content::Tree(tree::Tree::new(&self.data, None))),
            _ => Some(Content::Functions(functions::Functions::new(None))),
        };
        if let Some(content) = content {
            self.history.clear();
            self.page = Page::new(content);
        }
    }

    fn back(&mut self) {
        if !self.page.search.is_empty() {
            self.search(String::new());
        } else if let Some(page) = self.history.pop() {
            self.page = page;
        }
    }
}
