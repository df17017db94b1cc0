//! Splits a message's tokens into statements.
//!
//! Afterwards names are folded and cut, and a location's column is its position in the whole message.

use fulmar_types::{Error, Result, SqlState};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Word};

use super::Source;
use super::lexer::{Lexer, Piece};
use crate::limits;

/// One statement, with its semicolon if it has one.
pub(super) struct Tokens {
    pub tokens: Vec<TokenWithSpan>,
    pub source: Source,
    pub notices: Vec<Error>,
}

pub(super) fn statements(sql: &str) -> Result<Vec<Tokens>> {
    let mut lexer = Lexer::new(sql);
    let pieces = std::iter::from_fn(|| lexer.piece().transpose()).collect::<Result<Vec<_>>>()?;
    let mut pieces = pieces.into_iter().peekable();
    let mut statements = Vec::new();
    while let Some(first) = pieces.peek().map(|piece| piece.start) {
        let mut builder = Builder { tokens: Vec::new(), notices: Vec::new(), open_blocks: 0 };
        let mut last = first;
        for piece in pieces.by_ref() {
            last = piece.end;
            let ends = matches!(piece.token, Token::SemiColon) && builder.open_blocks == 0;
            builder.add(piece)?;
            if ends {
                break;
            }
        }
        if builder.tokens.first().is_some_and(|first| !matches!(first.token, Token::SemiColon)) {
            check_size(&builder.tokens)?;
            let source = Source { text: sql[first.byte..last.byte].into(), start: first.position, plain_rows: None };
            statements.push(Tokens { tokens: builder.tokens, source, notices: builder.notices });
        }
    }
    Ok(statements)
}

struct Builder {
    /// A function's `BEGIN ATOMIC`, and each `CASE` in it, that has not met its `END`. A semicolon there ends nothing.
    open_blocks: usize,
    tokens: Vec<TokenWithSpan>,
    notices: Vec<Error>,
}

impl Builder {
    fn push(&mut self, token: Token, start: usize, end: usize) {
        let span = Span::new(Location::new(1, start as u64), Location::new(1, end as u64));
        let spelt = |token: Option<&TokenWithSpan>, word| token.is_some_and(|token| spelling(&token.token) == word);
        match spelling(&token) {
            "atomic" if spelt(self.tokens.last(), "begin") && spelt(self.tokens.first(), "create") => {
                self.open_blocks += 1
            }
            "case" if self.open_blocks > 0 => self.open_blocks += 1,
            "end" => self.open_blocks = self.open_blocks.saturating_sub(1),
            _ => {}
        }
        self.tokens.push(TokenWithSpan { token, span });
    }

    fn add(&mut self, piece: Piece) -> Result<()> {
        let (start, end) = (piece.start.position, piece.end.position);
        if matches!(&piece.token, Token::SingleQuotedString(text) if text.contains('\0')) {
            let message = "invalid byte sequence for encoding \"UTF8\": 0x00";
            return Err(Error::new(SqlState::CharacterNotInRepertoire, message).at(start));
        }
        match piece.token {
            Token::Word(word) => self.add_word(word, start, end),
            token => self.push(token, start, end),
        }
        Ok(())
    }

    fn add_word(&mut self, mut word: Word, start: usize, end: usize) {
        if word.quote_style.is_none() {
            word.value.make_ascii_lowercase();
        }
        if word.value.len() > limits::NAME_BYTES {
            let cut = truncate_name(&word.value, limits::NAME_BYTES).to_owned();
            let message = format!("identifier \"{}\" will be truncated to \"{cut}\"", word.value);
            self.notices.push(Error::new(SqlState::NameTooLong, message));
            word.value = cut;
        }
        let previous = self.tokens.last().map_or("", |token| spelling(&token.token));
        match (previous, if word.quote_style.is_none() { word.value.as_str() } else { "" }) {
            // No table inherits from another, so ONLY leaves nothing out.
            ("from" | "join" | "," | "table" | "truncate", "only") => {}
            _ => self.push(Token::Word(word), start, end),
        }
    }
}

/// An unquoted word, an operator or a mark, as written. Literals and quoted names all give `'`.
pub(super) fn spelling(token: &Token) -> &str {
    match token {
        Token::Word(Word { value, quote_style: None, .. }) | Token::CustomBinaryOperator(value) => value,
        Token::Mul => "*",
        Token::LParen => "(",
        Token::RParen => ")",
        Token::LBracket => "[",
        Token::RBracket => "]",
        Token::Comma => ",",
        Token::Period => ".",
        Token::Colon => ":",
        Token::DoubleColon => "::",
        Token::SemiColon | Token::EOF => ";",
        _ => "'",
    }
}

pub(crate) fn truncate_name(name: &str, bytes: usize) -> &str {
    &name[..name.floor_char_boundary(bytes)]
}

/// A chain of set operators makes a tree as deep as it is long, which would overflow the stack when it is dropped.
fn check_size(tokens: &[TokenWithSpan]) -> Result<()> {
    let mut operators =
        tokens.iter().filter(|token| matches!(spelling(&token.token), "union" | "intersect" | "except"));
    let Some(excess) = operators.nth(limits::SET_OPERATORS) else { return Ok(()) };
    let detail = format!("It has more than {} set operators.", limits::SET_OPERATORS);
    Err(limits::too_complex(detail).at(excess.span.start.column as usize))
}

pub(super) fn near(problem: &str, text: &str) -> Error {
    Error::new(SqlState::SyntaxError, format!("{problem} at or near \"{text}\""))
}
