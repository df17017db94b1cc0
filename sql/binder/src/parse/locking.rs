//! Rewrites the tokens of locking clauses into the only form that sqlparser reads.
//!
//! That form has two strengths and one table to a clause, and comes after LIMIT. Each of PostgreSQL's two other
//! strengths becomes the next stronger one.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::tokens::spelling;

pub(super) fn normalize(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    if !tokens.iter().any(|token| spelling(&token.token) == "for") {
        return tokens;
    }
    let mut reader = Reader { tokens: &tokens, next: 0 };
    let mut output = Vec::with_capacity(tokens.len());
    let (mut level, mut outer_levels) = (Level::default(), Vec::new());
    while let Some(token) = tokens.get(reader.next) {
        if !level.has_own_for && reader.clause(&mut level.clauses) {
            level.precedes_limit |= matches!(reader.word(0), "limit" | "offset" | "fetch");
            continue;
        }
        let word = reader.word(0);
        if !level.precedes_limit || matches!(word, ")" | ";" | "on" | "returning") {
            output.append(&mut level.clauses);
            level.precedes_limit = false;
        }
        match word {
            "(" => {
                let function = output.last().map_or("", |token: &TokenWithSpan| spelling(&token.token));
                let inner = Level { has_own_for: matches!(function, "substring" | "overlay"), ..Level::default() };
                outer_levels.push(std::mem::replace(&mut level, inner));
            }
            ")" => level = outer_levels.pop().unwrap_or_default(),
            _ => {}
        }
        output.push(token.clone());
        reader.next += 1;
    }
    output.append(&mut level.clauses);
    output
}

/// What stands within one pair of parentheses.
#[derive(Default)]
struct Level {
    /// Whether FOR is part of a function's syntax here.
    has_own_for: bool,
    /// Read but not yet written.
    clauses: Vec<TokenWithSpan>,
    precedes_limit: bool,
}

#[derive(Clone, Copy)]
struct Reader<'t> {
    tokens: &'t [TokenWithSpan],
    next: usize,
}

impl<'t> Reader<'t> {
    fn word(&self, ahead: usize) -> &'t str {
        self.tokens.get(self.next + ahead).map_or(";", |token| spelling(&token.token))
    }

    fn eat(&mut self, words: &[&str]) -> bool {
        let found = words.iter().enumerate().all(|(ahead, word)| self.word(ahead) == *word);
        self.next += if found { words.len() } else { 0 };
        found
    }

    /// Reads one clause into `output`, if one comes next.
    fn clause(&mut self, output: &mut Vec<TokenWithSpan>) -> bool {
        let span = self.tokens[self.next].span;
        let keyword = |word: &str| TokenWithSpan { token: Token::make_keyword(word), span };
        let strength = if self.eat(&["for", "update"]) || self.eat(&["for", "no", "key", "update"]) {
            "update"
        } else if self.eat(&["for", "share"]) || self.eat(&["for", "key", "share"]) {
            "share"
        } else {
            return self.eat(&["for", "read", "only"]);
        };
        let mut names = Vec::new();
        while self.eat(&[if names.is_empty() { "of" } else { "," }]) {
            names.push(self.name());
        }
        let waits: [&[&str]; 2] = [&["nowait"], &["skip", "locked"]];
        let wait = waits.into_iter().find(|words| self.eat(words)).unwrap_or_default();
        for name in names.iter().map(Some).chain(names.is_empty().then_some(None)) {
            output.extend(["for", strength].map(keyword));
            output.extend(name.into_iter().flat_map(|name| [keyword("of")].into_iter().chain(name.iter().cloned())));
            output.extend(wait.iter().copied().map(keyword));
        }
        true
    }

    fn name(&mut self) -> &'t [TokenWithSpan] {
        let start = self.next;
        while matches!(self.tokens.get(self.next), Some(TokenWithSpan { token: Token::Word(_), .. })) {
            self.next += 1;
            if !self.eat(&["."]) {
                break;
            }
        }
        &self.tokens[start..self.next]
    }
}
