//! The options of a sequence.

use fulmar_types::{Error, Result, SqlState, Style, Type, parse_text};
use sqlparser::tokenizer::Token;

use super::syntax::SequenceOptions;
use crate::parse::cursor::Cursor;

/// Longer spellings come before those that they start with.
#[rustfmt::skip]
const OPTIONS: &[&str] = &[
    "as", "cache", "cycle", "increment by", "increment", "maxvalue", "minvalue", "no cycle", "no maxvalue",
    "no minvalue", "owned by", "restart with", "restart", "sequence name", "start with", "start",
];

impl Cursor {
    pub(super) fn sequence_options(&mut self) -> Result<SequenceOptions> {
        let mut options = SequenceOptions::default();
        while self.sequence_option(&mut options)? {}
        Ok(options)
    }

    /// Says whether one came next.
    pub(super) fn sequence_option(&mut self, options: &mut SequenceOptions) -> Result<bool> {
        // Every sequence is logged, which keeps all that UNLOGGED promises.
        self.eat_any(&["logged", "unlogged"]);
        let position = self.position();
        let Some(option) = self.eat_any(OPTIONS) else { return Ok(false) };
        let is_repeated = match option {
            "as" => options.ty.replace(self.type_name()?).is_some(),
            "cache" => options.cache.replace(self.bigint()?).is_some(),
            "cycle" | "no cycle" => options.cycle.replace(option == "cycle").is_some(),
            "increment" | "increment by" => options.increment.replace(self.bigint()?).is_some(),
            "maxvalue" => options.max.replace(Some(self.bigint()?)).is_some(),
            "minvalue" => options.min.replace(Some(self.bigint()?)).is_some(),
            "no maxvalue" => options.max.replace(None).is_some(),
            "no minvalue" => options.min.replace(None).is_some(),
            "owned by" if self.spelling(1) != "." && self.eat("none") => options.owner.replace(None).is_some(),
            "owned by" => options.owner.replace(Some(self.qualified_name()?)).is_some(),
            "restart" if !self.at_number() => options.restart.replace(None).is_some(),
            "restart" | "restart with" => options.restart.replace(Some(self.bigint()?)).is_some(),
            "sequence name" => options.name.replace(self.qualified_name()?).is_some(),
            _ => options.start.replace(self.bigint()?).is_some(),
        };
        if is_repeated {
            return Err(Error::new(SqlState::SyntaxError, "conflicting or redundant options").at(position));
        }
        Ok(true)
    }

    fn at_number(&self) -> bool {
        matches!(self.token(usize::from(self.at("-") || self.at("+"))), Token::Number(..))
    }

    fn bigint(&mut self) -> Result<i64> {
        if !self.at_number() {
            return Err(self.unexpected());
        }
        let value = parse_text(&self.plain_value()?, Type::Int8, &Style::default())?;
        value.physical_int().ok_or_else(|| Error::internal("a bigint is not an integer"))
    }
}
