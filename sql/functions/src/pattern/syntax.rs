//! Parses PostgreSQL's "advanced" regular expressions, and rewrites SIMILAR TO patterns as such.

use fulmar_types::{Error, Result, SqlState};

use super::like::escape_char;

const MAX_DEPTH: usize = 100;
const MAX_COUNT: u32 = 255;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Flags {
    pub ignore_case: bool,
    /// Every match is wanted, not only the first.
    pub global: bool,
    /// `.` and `[^…]` do not match a newline.
    pub stop_at_newline: bool,
    /// `^` and `$` match at every line.
    pub anchor_at_newline: bool,
    pub expanded: bool,
    pub literal: bool,
}

impl Flags {
    pub fn parse(letters: &str) -> Result<Self> {
        letters.chars().try_fold(Self::default(), Self::with)
    }

    fn with(mut self, letter: char) -> Result<Self> {
        match letter {
            'g' => self.global = true,
            'i' | 'c' => self.ignore_case = letter == 'i',
            'x' | 't' => self.expanded = letter == 'x',
            'q' => self.literal = true,
            'm' | 'n' | 'p' | 's' | 'w' => {
                self.stop_at_newline = matches!(letter, 'm' | 'n' | 'p');
                self.anchor_at_newline = matches!(letter, 'm' | 'n' | 'w');
            }
            'b' | 'e' => return Err(Error::unsupported(format!("regular expression option \"{letter}\""))),
            _ => {
                let message = format!("invalid regular expression option: \"{letter}\"");
                return Err(Error::new(SqlState::InvalidParameterValue, message));
            }
        }
        Ok(self)
    }
}

pub(super) enum Node {
    Char(char),
    Class(Class),
    Anchor(Anchor),
    Sequence(Vec<Node>),
    Either(Vec<Node>),
    /// Groups count from 1.
    Group(usize, Box<Node>),
    /// `greedy` is `None` for an exact count, which has no preference of its own.
    Repeat {
        node: Box<Node>,
        min: u32,
        max: Option<u32>,
        greedy: Option<bool>,
    },
    BackReference(usize),
    Look {
        node: Box<Node>,
        behind: bool,
        negated: bool,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Anchor {
    Start,
    End,
    LineStart,
    LineEnd,
    WordStart,
    WordEnd,
    WordEdge,
    NoWordEdge,
}

#[derive(Clone, Default)]
pub(super) struct Class {
    pub negated: bool,
    pub ranges: Vec<(char, char)>,
    /// Each with whether it is negated.
    pub named: Vec<(&'static NamedClass, bool)>,
}

/// A POSIX class: its name, its members in the `regex` crate's syntax, and a test for them.
pub(super) struct NamedClass(&'static str, pub &'static str, pub fn(char) -> bool);

pub(super) fn is_word(c: char) -> bool {
    c.is_alphabetic() || c.is_ascii_digit() || c == '_'
}

static NAMED_CLASSES: [NamedClass; 14] = [
    NamedClass("alpha", r"\p{Alphabetic}", char::is_alphabetic),
    NamedClass("digit", "0-9", |c| c.is_ascii_digit()),
    NamedClass("alnum", r"\p{Alphabetic}0-9", |c| c != '_' && is_word(c)),
    NamedClass("word", r"\p{Alphabetic}0-9_", is_word),
    NamedClass("upper", r"\p{Uppercase}", char::is_uppercase),
    NamedClass("lower", r"\p{Lowercase}", char::is_lowercase),
    NamedClass("space", r"\s", char::is_whitespace),
    NamedClass("blank", r"\x20\t", |c| c == ' ' || c == '\t'),
    NamedClass("xdigit", "0-9A-Fa-f", |c| c.is_ascii_hexdigit()),
    NamedClass("ascii", r"\x00-\x7F", |c| c.is_ascii()),
    NamedClass("cntrl", r"\p{Cc}", char::is_control),
    NamedClass("print", r"\P{Cc}", |c| !c.is_control()),
    NamedClass("graph", r"[^\p{Cc}\s]", |c| !c.is_control() && !c.is_whitespace()),
    NamedClass("punct", r"[[\p{P}\p{S}]--\p{Alphabetic}]", |c| {
        !(c.is_alphanumeric() || c.is_control() || c.is_whitespace())
    }),
];

pub(super) fn invalid(reason: &str) -> Error {
    Error::new(SqlState::InvalidRegularExpression, format!("invalid regular expression: {reason}"))
}

pub(super) fn too_complex() -> Error {
    invalid("regular expression is too complex")
}

fn named_class(name: &str) -> Result<&'static NamedClass> {
    NAMED_CLASSES.iter().find(|class| class.0 == name).ok_or_else(|| invalid("invalid character class"))
}

pub(super) struct Parsed {
    pub root: Node,
    pub groups: usize,
    /// With the pattern's own embedded options.
    pub flags: Flags,
}

pub(super) fn parse(pattern: &str, flags: Flags) -> Result<Parsed> {
    let mut parser = Parser { rest: pattern, flags, groups: 0, depth: 0, in_look: false };
    if !flags.literal {
        parser.options()?;
    }
    let root = if parser.flags.literal {
        Node::Sequence(std::mem::take(&mut parser.rest).chars().map(Node::Char).collect())
    } else {
        parser.either()?
    };
    if !parser.rest.is_empty() {
        return Err(invalid("parentheses () not balanced"));
    }
    Ok(Parsed { root, groups: parser.groups, flags: parser.flags })
}

struct Parser<'a> {
    rest: &'a str,
    flags: Flags,
    groups: usize,
    depth: usize,
    /// Parentheses do not capture inside a lookaround.
    in_look: bool,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (inside, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(inside)
    }

    fn number(&mut self, radix: u32, min_digits: usize, max_digits: usize) -> Option<u32> {
        let count = self.rest.chars().take(max_digits).take_while(|c| c.is_digit(radix)).count();
        let (digits, rest) = self.rest.split_at(count);
        self.rest = rest;
        (count >= min_digits).then(|| u32::from_str_radix(digits, radix).unwrap_or(u32::MAX))
    }

    fn options(&mut self) -> Result<()> {
        if self.eat("***=") {
            self.flags.literal = true;
            return Ok(());
        }
        self.eat("***:");
        if let Some(rest) = self.rest.strip_prefix("(?").filter(|rest| rest.starts_with(char::is_alphabetic)) {
            self.rest = rest;
            let letters = self.until(")").filter(|letters| letters.chars().all(|c| "bceimnpqstwx".contains(c)));
            let letters = letters.ok_or_else(|| invalid("invalid embedded option"))?;
            self.flags = letters.chars().try_fold(self.flags, Flags::with)?;
        }
        Ok(())
    }

    fn skip_blanks(&mut self) {
        loop {
            if self.flags.expanded {
                self.rest = self.rest.trim_start();
            }
            let end = match () {
                () if self.flags.expanded && self.eat("#") => "\n",
                () if self.eat("(?#") => ")",
                () => return,
            };
            self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
        }
    }

    fn either(&mut self) -> Result<Node> {
        let mut branches = vec![self.sequence()?];
        while self.eat("|") {
            branches.push(self.sequence()?);
        }
        Ok(if branches.len() == 1 { branches.swap_remove(0) } else { Node::Either(branches) })
    }

    fn sequence(&mut self) -> Result<Node> {
        let mut nodes = Vec::new();
        loop {
            self.skip_blanks();
            if self.rest.starts_with(['|', ')']) {
                return Ok(Node::Sequence(nodes));
            }
            let Some(first) = self.next() else { return Ok(Node::Sequence(nodes)) };
            let atom = self.atom(first)?;
            self.skip_blanks();
            nodes.push(if matches!(atom, Node::Anchor(_) | Node::Look { .. }) { atom } else { self.repeat(atom)? });
        }
    }

    fn at_digit(&self) -> bool {
        self.rest.starts_with(|c: char| c.is_ascii_digit())
    }

    fn atom(&mut self, first: char) -> Result<Node> {
        let by_line = self.flags.anchor_at_newline;
        Ok(match first {
            '*' | '+' | '?' => return Err(invalid("quantifier operand invalid")),
            '{' if self.at_digit() => return Err(invalid("quantifier operand invalid")),
            '^' => Node::Anchor(if by_line { Anchor::LineStart } else { Anchor::Start }),
            '$' => Node::Anchor(if by_line { Anchor::LineEnd } else { Anchor::End }),
            '.' => Node::Class(self.complement(Class::default())),
            '(' => self.group()?,
            '[' if self.eat("[:<:]]") => Node::Anchor(Anchor::WordStart),
            '[' if self.eat("[:>:]]") => Node::Anchor(Anchor::WordEnd),
            '[' => Node::Class(self.bracket()?),
            '\\' => self.escape()?,
            c => Node::Char(c),
        })
    }

    fn complement(&self, mut class: Class) -> Class {
        class.negated = true;
        class.ranges.extend(self.flags.stop_at_newline.then_some(('\n', '\n')));
        class
    }

    fn group(&mut self) -> Result<Node> {
        if self.depth == MAX_DEPTH {
            return Err(too_complex());
        }
        let look = ["?=", "?!", "?<=", "?<!"].into_iter().find(|opening| self.eat(opening));
        let outer_look = self.in_look;
        self.in_look |= look.is_some();
        let captures = !(look.is_some() || self.eat("?:") || outer_look);
        self.groups += usize::from(captures);
        let number = self.groups;
        self.depth += 1;
        let node = Box::new(self.either()?);
        self.depth -= 1;
        self.in_look = outer_look;
        if !self.eat(")") {
            return Err(invalid("parentheses () not balanced"));
        }
        Ok(match look {
            Some(opening) => Node::Look { node, behind: opening.contains('<'), negated: opening.ends_with('!') },
            None if captures => Node::Group(number, node),
            None => *node,
        })
    }

    fn repeat(&mut self, node: Node) -> Result<Node> {
        let before = self.rest;
        let (min, max, exact) = match self.next() {
            Some('*') => (0, None, false),
            Some('+') => (1, None, false),
            Some('?') => (0, Some(1), false),
            Some('{') if self.at_digit() => {
                let min = self.number(10, 1, usize::MAX).unwrap_or(0);
                let exact = !self.eat(",");
                let max = if exact { Some(min) } else { self.number(10, 1, usize::MAX) };
                if self.rest.is_empty() {
                    return Err(invalid("braces {} not balanced"));
                }
                if !self.eat("}") || !(min..=MAX_COUNT).contains(&max.unwrap_or(min)) {
                    return Err(invalid("invalid repetition count(s)"));
                }
                (min, max, exact)
            }
            _ => {
                self.rest = before;
                return Ok(node);
            }
        };
        let greedy = !self.eat("?");
        Ok(Node::Repeat { node: Box::new(node), min, max, greedy: (!exact).then_some(greedy) })
    }

    fn escape(&mut self) -> Result<Node> {
        let bad = || invalid("invalid escape \\ sequence");
        let coded = |code: Option<u32>| code.and_then(char::from_u32).map(Node::Char).ok_or_else(bad);
        let before = self.rest;
        let letter = self.next().ok_or_else(bad)?;
        let class = |name| {
            let named = vec![(named_class(name)?, letter.is_uppercase())];
            Ok(Node::Class(Class { named, ..Class::default() }))
        };
        Ok(match letter {
            'd' | 'D' => return class("digit"),
            's' | 'S' => return class("space"),
            'w' | 'W' => return class("word"),
            'A' => Node::Anchor(Anchor::Start),
            'Z' => Node::Anchor(Anchor::End),
            'm' => Node::Anchor(Anchor::WordStart),
            'M' => Node::Anchor(Anchor::WordEnd),
            'y' => Node::Anchor(Anchor::WordEdge),
            'Y' => Node::Anchor(Anchor::NoWordEdge),
            'a' => Node::Char('\x07'),
            'b' => Node::Char('\x08'),
            'B' => Node::Char('\\'),
            'e' => Node::Char('\x1B'),
            'f' => Node::Char('\x0C'),
            'n' => Node::Char('\n'),
            'r' => Node::Char('\r'),
            't' => Node::Char('\t'),
            'v' => Node::Char('\x0B'),
            'c' => coded(self.next().map(|c| u32::from(c) & 0x1F))?,
            'u' => coded(self.number(16, 4, 4))?,
            'U' => coded(self.number(16, 8, 8))?,
            'x' => coded(self.number(16, 1, usize::MAX))?,
            '0'..='9' => {
                let lone_digit = !self.at_digit();
                self.rest = before;
                let number = self.number(10, 1, usize::MAX).unwrap_or(0) as usize;
                if letter != '0' && number <= self.groups && !self.in_look {
                    Node::BackReference(number)
                } else if letter != '0' && lone_digit {
                    return Err(invalid("invalid backreference number"));
                } else {
                    self.rest = before;
                    coded(self.number(8, 1, 3))?
                }
            }
            c if c.is_ascii_alphabetic() => return Err(bad()),
            c => Node::Char(c),
        })
    }

    fn bracket(&mut self) -> Result<Class> {
        let negated = self.eat("^");
        let mut class = Class::default();
        loop {
            let member = self.member()?;
            let is_range = !self.rest.starts_with("-]") && self.eat("-");
            match (member, is_range.then(|| self.member()).transpose()?) {
                (Node::Char(c), None) => class.ranges.push((c, c)),
                (Node::Class(inner), None) => class.named.extend(inner.named),
                (Node::Char(low), Some(Node::Char(high))) if low <= high => class.ranges.push((low, high)),
                (_, None) => return Err(invalid("invalid escape \\ sequence")),
                (_, Some(_)) => return Err(invalid("invalid character range")),
            }
            if self.eat("]") {
                return Ok(if negated { self.complement(class) } else { class });
            }
        }
    }

    fn member(&mut self) -> Result<Node> {
        let unbalanced = || invalid("brackets [] not balanced");
        if self.eat("[:") {
            let named = vec![(named_class(self.until(":]").ok_or_else(unbalanced)?)?, false)];
            return Ok(Node::Class(Class { named, ..Class::default() }));
        }
        if let Some((_, end)) = [("[.", ".]"), ("[=", "=]")].into_iter().find(|(start, _)| self.eat(start)) {
            let element = self.until(end).ok_or_else(unbalanced)?;
            return element.parse().map(Node::Char).map_err(|_| Error::unsupported("a named collating element"));
        }
        match self.next().ok_or_else(unbalanced)? {
            '\\' => self.escape(),
            c => Ok(Node::Char(c)),
        }
    }
}

/// The regular expression for a SIMILAR TO pattern. The part between escaped double quotes becomes group 1.
pub(crate) fn similar_to_regex(pattern: &str, escape: &str) -> Result<String> {
    let escape = escape_char(escape)?;
    let mut regex = String::from("^(?:");
    let (mut separators, mut brackets, mut bracket_start) = (0, 0_usize, 0);
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        match c {
            _ if Some(c) == escape => match chars.next() {
                Some('"') if brackets == 0 => {
                    regex.push_str(["){1,1}?(", "){1,1}(?:"].get(separators).ok_or_else(|| {
                        Error::new(
                            SqlState::InvalidUseOfEscapeCharacter,
                            "SQL regular expression may not contain more than two escape-double-quote separators",
                        )
                    })?);
                    separators += 1;
                }
                Some(escaped) => regex.extend(['\\', escaped]),
                None => {}
            },
            '\\' => regex.push_str("\\\\"),
            '[' => {
                regex.push(c);
                if brackets == 0 {
                    bracket_start = regex.len();
                }
                brackets += 1;
            }
            _ if brackets > 0 => {
                brackets -= usize::from(c == ']' && !matches!(&regex[bracket_start..], "" | "^"));
                regex.push(c);
            }
            '%' => regex.push_str(".*"),
            '_' => regex.push('.'),
            '(' => regex.push_str("(?:"),
            '.' | '^' | '$' => regex.extend(['\\', c]),
            _ => regex.push(c),
        }
    }
    Ok(regex + ")$")
}
