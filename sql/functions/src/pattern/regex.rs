//! Runs PostgreSQL's regular expressions on the `regex` crate wherever that gives the same answer.
//!
//! The crate has no back references or lookaround, and takes the first match in order of preference where POSIX
//! takes the longest. Patterns that could tell go to the backtracker.

use std::cell::RefCell;
use std::fmt::Write;
use std::ops::Range;
use std::rc::Rc;

use fulmar_types::{Clue, Result};

use super::backtrack::Backtracker;
use super::syntax::{self, Anchor, Flags, Node, too_complex};

/// A join against a table of patterns cycles through them, and compiling one costs as much as thousands of matches.
const CACHED_PATTERNS: usize = 128;

/// The bytes of the whole match, and then of each group that took part.
pub(crate) type Spans = Vec<Option<Range<usize>>>;

pub(crate) enum Regex {
    Automaton(regex::Regex),
    /// The automaton knows whether and where a match starts, and the backtracker where it ends.
    Both(regex::Regex, Backtracker),
    Backtracker(Backtracker),
}

thread_local! {
    static CACHE: RefCell<Vec<(String, Flags, Rc<Regex>)>> = const { RefCell::new(Vec::new()) };
}

impl Regex {
    pub fn new(pattern: &str, flags: Flags) -> Result<Self> {
        let parsed = syntax::parse(pattern, flags)?;
        let mut translation = Translation::default();
        translation.write(&parsed.root);
        if translation.inexpressible {
            return Ok(Self::Backtracker(Backtracker::new(&parsed)?));
        }
        let mut builder = regex::RegexBuilder::new(&translation.text);
        builder.case_insensitive(parsed.flags.ignore_case).dot_matches_new_line(true).size_limit(64 << 20);
        let automaton = builder.build().map_err(|_| too_complex())?;
        // If every match ends with the text, the most preferred is as long as any.
        let has_fixed_end =
            matches!(&parsed.root, Node::Sequence(nodes) if matches!(nodes[..], [.., Node::Anchor(Anchor::End)]));
        let may_end_early = translation.has_choice || (translation.has_greedy && translation.has_lazy);
        if translation.has_loop || (may_end_early && !has_fixed_end) {
            return Ok(Self::Both(automaton, Backtracker::new(&parsed)?));
        }
        Ok(Self::Automaton(automaton))
    }

    /// Compiles a pattern unless this thread has lately done so.
    pub fn cached(pattern: &str, flags: Flags) -> Result<Rc<Self>> {
        CACHE.with_borrow_mut(|cache| {
            if let Some((.., regex)) = cache.iter().find(|(text, options, _)| text == pattern && *options == flags) {
                return Ok(Rc::clone(regex));
            }
            let regex = Rc::new(Self::new(pattern, flags)?);
            cache.truncate(CACHED_PATTERNS - 1);
            cache.insert(0, (pattern.to_owned(), flags, Rc::clone(&regex)));
            Ok(regex)
        })
    }

    /// The longest literal that stands outside any group, choice or repetition.
    pub fn clue(pattern: &str, flags: Flags) -> Option<Clue> {
        let parsed = syntax::parse(pattern, flags).ok().filter(|parsed| !parsed.flags.ignore_case)?;
        let nodes = match &parsed.root {
            Node::Sequence(nodes) => nodes,
            node => std::slice::from_ref(node),
        };
        let (is_anchored, nodes) = match nodes {
            [Node::Anchor(Anchor::Start), rest @ ..] => (true, rest),
            _ => (false, nodes),
        };
        let character = |node: &Node| if let Node::Char(c) = node { Some(*c) } else { None };
        let runs = nodes.split(|node| character(node).is_none()).enumerate();
        let (place, run) = runs.max_by_key(|(_, run)| run.len()).filter(|(_, run)| !run.is_empty())?;
        let literal: String = run.iter().filter_map(character).collect();
        Some(Clue::required(literal.as_bytes(), is_anchored && place == 0, run.len() == nodes.len()))
    }

    /// An automaton that accepts the same texts, and unlike the backtracker cannot fail.
    pub fn into_automaton(self) -> Option<regex::Regex> {
        match self {
            Self::Automaton(automaton) | Self::Both(automaton, _) => Some(automaton),
            Self::Backtracker(_) => None,
        }
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        match self {
            Self::Automaton(automaton) | Self::Both(automaton, _) => Ok(automaton.is_match(text)),
            Self::Backtracker(backtracker) => Ok(backtracker.find(text, 0)?.is_some()),
        }
    }

    fn find(&self, text: &str, start: usize) -> Result<Option<Spans>> {
        match self {
            Self::Automaton(automaton) => {
                let groups = automaton.captures_at(text, start);
                Ok(groups.map(|groups| groups.iter().map(|group| group.map(|group| group.range())).collect()))
            }
            Self::Both(automaton, backtracker) => {
                automaton.find_at(text, start).map_or(Ok(None), |found| backtracker.find(text, found.start()))
            }
            Self::Backtracker(backtracker) => backtracker.find(text, start),
        }
    }

    /// The successive matches that begin at or after byte `start`.
    pub fn matches<'a>(&'a self, text: &'a str, start: usize) -> impl Iterator<Item = Result<Spans>> + 'a {
        let mut next = Some(start);
        std::iter::from_fn(move || {
            let found = self.find(text, next.take()?).transpose()?;
            if let Ok([Some(whole), ..]) = found.as_deref() {
                let after_empty = || text[whole.end..].chars().next().map(|c| whole.end + c.len_utf8());
                next = if whole.is_empty() { after_empty() } else { Some(whole.end) };
            }
            Some(found)
        })
    }
}

/// A pattern in the `regex` crate's syntax, and what was seen on the way.
#[derive(Default)]
struct Translation {
    text: String,
    inexpressible: bool,
    /// An alternation, or a repetition of more than one character.
    has_choice: bool,
    /// Such a repetition that may go round more than once, where the two treat an empty round differently.
    has_loop: bool,
    has_greedy: bool,
    has_lazy: bool,
}

impl Translation {
    fn char(&mut self, c: char) {
        let _ = write!(self.text, "\\x{{{:X}}}", u32::from(c));
    }

    fn enclose(&mut self, opening: &str, branches: &[Node]) {
        self.text.push_str(opening);
        for (position, branch) in branches.iter().enumerate() {
            self.text.push_str(if position > 0 { "|" } else { "" });
            self.write(branch);
        }
        self.text.push(')');
    }

    fn write(&mut self, node: &Node) {
        match node {
            Node::Char(c) => self.char(*c),
            Node::Class(class) if class.ranges.is_empty() && class.named.is_empty() => self.text.push('.'),
            Node::Class(class) => {
                self.text.push_str(if class.negated { "[^" } else { "[" });
                for &(low, high) in &class.ranges {
                    self.char(low);
                    self.text.push('-');
                    self.char(high);
                }
                for (named, negated) in &class.named {
                    self.text.extend([if *negated { "[^" } else { "[" }, named.1, "]"]);
                }
                self.text.push(']');
            }
            Node::Anchor(anchor) => self.text.push_str(match anchor {
                Anchor::Start => r"\A",
                Anchor::End => r"\z",
                Anchor::LineStart => "(?m:^)",
                Anchor::LineEnd => "(?m:$)",
                Anchor::WordStart => r"\b{start}",
                Anchor::WordEnd => r"\b{end}",
                Anchor::WordEdge => r"\b",
                Anchor::NoWordEdge => r"\B",
            }),
            Node::Sequence(nodes) => nodes.iter().for_each(|node| self.write(node)),
            Node::Either(branches) => {
                self.has_choice = true;
                self.enclose("(?:", branches);
            }
            Node::Group(_, node) => self.enclose("(", std::slice::from_ref(node)),
            Node::Repeat { node, min, max, greedy } => {
                let is_long = !matches!(**node, Node::Char(_) | Node::Class(_));
                self.has_choice |= is_long;
                self.has_loop |= is_long && *max != Some(1);
                self.has_greedy |= *greedy == Some(true);
                self.has_lazy |= *greedy == Some(false);
                self.enclose("(?:", std::slice::from_ref(node));
                let max = max.map_or_else(String::new, |max| max.to_string());
                let _ = write!(self.text, "{{{min},{max}}}{}", if *greedy == Some(false) { "?" } else { "" });
            }
            Node::BackReference(_) | Node::Look { .. } => self.inexpressible = true,
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_automaton_alone_finds_the_groups_of_a_pattern_that_ends_with_the_text() {
        let parts = ["^", "a", "(a|ab)", "(?:ab)?", "(b*)", "([^b]+?)", "(.*)", "(a|)", "(ba)??", "b?"];
        let random = &mut StdRng::seed_from_u64(1);
        for _ in 0..150 {
            let pattern = (0..4).map(|_| parts[random.random_range(0..parts.len())]).chain(["$"]).collect::<String>();
            let regex = Regex::new(&pattern, Flags::default()).unwrap();
            assert!(matches!(regex, Regex::Automaton(_)), "{pattern}");
            let backtracker = Backtracker::new(&syntax::parse(&pattern, Flags::default()).unwrap()).unwrap();
            for length in 0..12 {
                let text: String = (0..length / 2).map(|_| if random.random() { 'a' } else { 'b' }).collect();
                assert_eq!(regex.find(&text, 0).unwrap(), backtracker.find(&text, 0).unwrap(), "{pattern} on {text}");
            }
        }
    }
}
