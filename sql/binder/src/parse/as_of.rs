//! `FOR VERSION AS OF`, which sqlparser does not read. It is respelt as an argument of the table, which it does.

use sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::syntax::as_plain_call;
use super::tokens::spelling;

const CLAUSE: [&str; 4] = ["for", "version", "as", "of"];
/// No unquoted word can spell it.
const MARK: &str = "as of";

/// Turns each `FOR VERSION AS OF x` into `(as of(x))`.
pub(super) fn respell(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let is_clause = |at: usize| {
        let mut words = tokens[at..].iter().map(|token| spelling(&token.token));
        words.by_ref().take(CLAUSE.len()).eq(CLAUSE) && words.next().is_some_and(|next| !matches!(next, ";" | ")"))
    };
    if !(0..tokens.len()).any(is_clause) {
        return tokens;
    }
    let (mut respelt, mut at) = (Vec::with_capacity(tokens.len()), 0);
    while let Some(token) = tokens.get(at) {
        if !is_clause(at) {
            respelt.push(token.clone());
            at += 1;
            continue;
        }
        let start = at + CLAUSE.len();
        at = start + operand_length(&tokens[start..]);
        let here = |new| TokenWithSpan { token: new, span: token.span };
        respelt.extend([Token::LParen, Token::make_word(MARK, None), Token::LParen].map(here));
        respelt.extend_from_slice(&tokens[start..at]);
        respelt.extend([Token::RParen, Token::RParen].map(here));
    }
    respelt
}

/// A constant, a parameter, a typed literal, a call or anything in parentheses, with any casts. An alias may follow,
/// so a longer expression needs the parentheses.
fn operand_length(tokens: &[TokenWithSpan]) -> usize {
    let token = |at: usize| tokens.get(at).map_or(&Token::EOF, |token| &token.token);
    let mut length = match (token(0), token(1)) {
        (Token::Word(_), Token::SingleQuotedString(_)) | (Token::CustomBinaryOperator(_), Token::Number(..)) => 2,
        (Token::LParen, _) | (Token::Word(_), Token::LParen) => {
            let mut depth = 0;
            let closes = |token: &TokenWithSpan| {
                depth += i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen);
                token.token == Token::RParen && depth == 0
            };
            tokens.iter().position(closes).map_or(tokens.len(), |at| at + 1)
        }
        _ => 1,
    };
    while matches!((token(length), token(length + 1)), (Token::DoubleColon, Token::Word(_))) {
        length += 2;
    }
    length
}

/// The version, if these arguments of an item of FROM stand for the clause.
pub(crate) fn as_version(args: &[FunctionArg]) -> Option<&Expr> {
    let [FunctionArg::Unnamed(FunctionArgExpr::Expr(only))] = args else { return None };
    match as_plain_call(only)? {
        (MARK, operands) if operands.len() == 1 => Some(operands[0]),
        _ => None,
    }
}
