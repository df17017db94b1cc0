//! A backtracking matcher with POSIX's rule for the whole match: leftmost, then longest, or shortest if the
//! pattern's first quantifier is lazy. Groups take the most preferred way to that match, which can differ from
//! PostgreSQL's choice where several ways are as long, as for `(a*)+`.
//!
//! No crate stands in for it: `fancy-regex` has back references and lookaround but takes the first match in order of
//! preference, as Perl does, and `regex-automata` can find the longest match but has neither.
//!
//! It keeps its own stack, never revisits a choice unless back references make the way there matter, and gives up
//! with an error when its steps run out.

use fulmar_types::Result;
use hashbrown::HashSet;

use super::Spans;
use super::syntax::{Anchor, Class, Node, Parsed, is_word, too_complex};
use super::{lower_char, upper_char};

const MAX_INSTRUCTIONS: usize = 100_000;
const MAX_STEPS: usize = 50_000_000;
const MAX_CHOICES: usize = 4_000_000;

enum Instruction {
    Char(char),
    Class(Class),
    Anchor(Anchor),
    /// Tries the first address, and then the second.
    Split(usize, usize),
    Jump(usize),
    /// Notes the position in a register. Group `n` has registers `2n` and `2n + 1`.
    Save(usize),
    /// Fails if the position is still the register's, so that an empty repetition ends.
    Progress(usize),
    BackReference(usize),
    /// The lookaround's own code follows, and the pattern resumes at `next`.
    Look {
        behind: bool,
        negated: bool,
        next: usize,
    },
    Match,
}

pub(crate) struct Backtracker {
    code: Vec<Instruction>,
    groups: usize,
    registers: usize,
    ignore_case: bool,
    longest: bool,
    has_back_references: bool,
}

/// Whether a pattern wants its longest match, if it cares.
fn prefers_longest(node: &Node) -> Option<bool> {
    match node {
        Node::Sequence(nodes) => nodes.iter().find_map(prefers_longest),
        Node::Either(_) => Some(true),
        Node::Group(_, node) => prefers_longest(node),
        Node::Repeat { node, greedy, .. } => greedy.or_else(|| prefers_longest(node)),
        _ => None,
    }
}

impl Backtracker {
    pub(super) fn new(parsed: &Parsed) -> Result<Self> {
        let mut this = Self {
            code: Vec::new(),
            groups: parsed.groups,
            registers: 2 * (parsed.groups + 1),
            ignore_case: parsed.flags.ignore_case,
            longest: prefers_longest(&parsed.root).unwrap_or(true),
            has_back_references: false,
        };
        this.compile(&parsed.root, false)?;
        this.code.push(Instruction::Match);
        Ok(this)
    }

    /// Leaves room for an instruction whose target is not yet known.
    fn hole(&mut self) -> usize {
        self.code.push(Instruction::Match);
        self.code.len() - 1
    }

    /// A lookbehind reads the text backwards, so its code is laid out `reversed`.
    fn compile(&mut self, node: &Node, reversed: bool) -> Result<()> {
        if self.code.len() > MAX_INSTRUCTIONS {
            return Err(too_complex());
        }
        match node {
            Node::Char(c) => self.code.push(Instruction::Char(*c)),
            Node::Class(class) => self.code.push(Instruction::Class(class.clone())),
            Node::Anchor(anchor) => self.code.push(Instruction::Anchor(*anchor)),
            // Every node takes room, so that the limit on code also bounds the time to compile.
            Node::Sequence(nodes) if nodes.is_empty() => self.code.push(Instruction::Jump(self.code.len() + 1)),
            Node::Sequence(nodes) if reversed => nodes.iter().rev().try_for_each(|node| self.compile(node, true))?,
            Node::Sequence(nodes) => nodes.iter().try_for_each(|node| self.compile(node, false))?,
            Node::Either(branches) => {
                let mut exits = Vec::new();
                for (position, branch) in branches.iter().enumerate() {
                    let split = (position + 1 < branches.len()).then(|| self.hole());
                    self.compile(branch, reversed)?;
                    if let Some(split) = split {
                        exits.push(self.hole());
                        self.code[split] = Instruction::Split(split + 1, self.code.len());
                    }
                }
                let end = self.code.len();
                exits.into_iter().for_each(|exit| self.code[exit] = Instruction::Jump(end));
            }
            Node::Group(number, node) => {
                self.code.push(Instruction::Save(2 * number));
                self.compile(node, reversed)?;
                self.code.push(Instruction::Save(2 * number + 1));
            }
            Node::Repeat { node, min, max, greedy } => {
                self.code.push(Instruction::Jump(self.code.len() + 1));
                (0..*min).try_for_each(|_| self.compile(node, reversed))?;
                let mut splits = Vec::new();
                for _ in 0..max.map_or(1, |max| max - min) {
                    let split = self.hole();
                    splits.push(split);
                    if max.is_some() {
                        self.compile(node, reversed)?;
                        continue;
                    }
                    let register = self.registers;
                    self.registers += 1;
                    self.code.push(Instruction::Save(register));
                    self.compile(node, reversed)?;
                    self.code.extend([Instruction::Progress(register), Instruction::Jump(split)]);
                }
                let end = self.code.len();
                for split in splits {
                    let (first, second) = if *greedy == Some(false) { (end, split + 1) } else { (split + 1, end) };
                    self.code[split] = Instruction::Split(first, second);
                }
            }
            Node::BackReference(number) => {
                self.has_back_references = true;
                self.code.push(Instruction::BackReference(*number));
            }
            Node::Look { node, behind, negated } => {
                let look = self.hole();
                self.compile(node, *behind)?;
                self.code.push(Instruction::Match);
                self.code[look] = Instruction::Look { behind: *behind, negated: *negated, next: self.code.len() };
            }
        }
        Ok(())
    }

    pub(super) fn find(&self, text: &str, from: usize) -> Result<Option<Spans>> {
        let mut search = Search { pattern: self, text, steps_left: MAX_STEPS };
        // A choice that led to no match from one start leads to none from a later one.
        let mut tried = HashSet::new();
        for start in (from..=text.len()).filter(|&start| text.is_char_boundary(start)) {
            if let Some((end, registers)) = search.run(0, start, false, &mut tried)? {
                let group = |n: usize| Some(registers[2 * n]?..registers[2 * n + 1]?).filter(|r| r.start <= r.end);
                return Ok(Some(std::iter::once(Some(start..end)).chain((1..=self.groups).map(group)).collect()));
            }
        }
        Ok(None)
    }

    fn accepts(&self, c: char, test: impl Fn(char) -> bool) -> bool {
        test(c) || (self.ignore_case && (test(lower_char(c)) || test(upper_char(c))))
    }
}

type Registers = Vec<Option<usize>>;

enum Retry {
    Resume { address: usize, position: usize },
    Restore { register: usize, value: Option<usize> },
}

struct Search<'a> {
    pattern: &'a Backtracker,
    text: &'a str,
    steps_left: usize,
}

impl Search<'_> {
    /// The best match of the code at `entry` that begins at `start`. For a lookaround any match will do.
    fn run(
        &mut self,
        entry: usize,
        start: usize,
        backwards: bool,
        tried: &mut HashSet<(usize, usize)>,
    ) -> Result<Option<(usize, Registers)>> {
        let (pattern, text) = (self.pattern, self.text);
        let mut registers = vec![None; pattern.registers];
        let mut best: Option<(usize, Registers)> = None;
        let mut stack = vec![Retry::Resume { address: entry, position: start }];
        while let Some(retry) = stack.pop() {
            let (mut address, mut position) = match retry {
                Retry::Resume { address, position } => (address, position),
                Retry::Restore { register, value } => {
                    registers[register] = value;
                    continue;
                }
            };
            while pattern.longest || best.as_ref().is_none_or(|(end, _)| position < *end) {
                if self.steps_left == 0 || stack.len().max(tried.len()) > MAX_CHOICES {
                    return Err(too_complex());
                }
                self.steps_left -= 1;
                let (before, after) = (text[..position].chars().next_back(), text[position..].chars().next());
                let mut consume = |test: &dyn Fn(char) -> bool| {
                    let Some(c) = (if backwards { before } else { after }).filter(|&c| test(c)) else { return false };
                    position = if backwards { position - c.len_utf8() } else { position + c.len_utf8() };
                    true
                };
                let instruction = &pattern.code[address];
                address += 1;
                let passed = match *instruction {
                    Instruction::Char(wanted) => consume(&|c| pattern.accepts(c, |c| c == wanted)),
                    Instruction::Class(ref class) => {
                        consume(&|c| pattern.accepts(c, |c| lists(class, c)) != class.negated)
                    }
                    Instruction::Anchor(anchor) => holds(anchor, before, after),
                    Instruction::Split(first, second) => {
                        let is_new = pattern.has_back_references || tried.insert((address, position));
                        stack.extend(is_new.then_some(Retry::Resume { address: second, position }));
                        address = first;
                        is_new
                    }
                    Instruction::Jump(target) => {
                        address = target;
                        true
                    }
                    Instruction::Save(register) => {
                        stack.push(Retry::Restore { register, value: registers[register].replace(position) });
                        true
                    }
                    Instruction::Progress(register) => registers[register] != Some(position),
                    Instruction::BackReference(number) => {
                        let group = registers[2 * number].zip(registers[2 * number + 1]);
                        let end = group.and_then(|(from, to)| self.repeated(text.get(from..to)?, position));
                        position = end.unwrap_or(position);
                        end.is_some()
                    }
                    Instruction::Look { behind, negated, next } => {
                        let found = self.run(address, position, behind, &mut HashSet::new())?.is_some();
                        address = next;
                        found != negated
                    }
                    Instruction::Match if entry > 0 || (pattern.longest && position == text.len()) => {
                        return Ok(Some((position, registers)));
                    }
                    Instruction::Match => {
                        if !pattern.longest || best.as_ref().is_none_or(|(end, _)| position > *end) {
                            best = Some((position, registers.clone()));
                        }
                        false
                    }
                };
                if !passed {
                    break;
                }
            }
        }
        Ok(best)
    }

    /// Where a copy of `group` that starts at `position` ends.
    fn repeated(&mut self, group: &str, position: usize) -> Option<usize> {
        group.chars().try_fold(position, |position, wanted| {
            self.steps_left = self.steps_left.saturating_sub(1);
            let c = self.text[position..].chars().next()?;
            self.pattern.accepts(c, |c| c == wanted).then_some(position + c.len_utf8())
        })
    }
}

fn lists(class: &Class, c: char) -> bool {
    class.ranges.iter().any(|&(low, high)| (low..=high).contains(&c))
        || class.named.iter().any(|&(named, negated)| named.2(c) != negated)
}

fn holds(anchor: Anchor, before: Option<char>, after: Option<char>) -> bool {
    let (word_before, word_after) = (before.is_some_and(is_word), after.is_some_and(is_word));
    match anchor {
        Anchor::Start => before.is_none(),
        Anchor::End => after.is_none(),
        Anchor::LineStart => before.is_none_or(|c| c == '\n'),
        Anchor::LineEnd => after.is_none_or(|c| c == '\n'),
        Anchor::WordStart => !word_before && word_after,
        Anchor::WordEnd => word_before && !word_after,
        Anchor::WordEdge => word_before != word_after,
        Anchor::NoWordEdge => word_before == word_after,
    }
}
