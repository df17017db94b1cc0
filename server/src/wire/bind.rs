//! The Bind message, read in place. pgwire's decoder makes a buffer of each parameter, and a batch has thousands.

use bytes::Buf;
use fulmar_engine::{Format, Formats, INLINE_BYTES};
use fulmar_types::{Error, Result, SqlState, Style, Type, Value, check_text, parse_binary, parse_text};
use pgwire::messages::data::{FORMAT_CODE_BINARY, FORMAT_CODE_TEXT};

use super::frontend::{cut_short, take_string, violation};

const INLINE_VALUES: usize = 1024;

/// Format codes, of two bytes each.
type Codes<'a> = &'a [[u8; 2]];

/// The unnamed portal or statement has the empty name.
pub struct Bind<'a> {
    pub portal: &'a str,
    pub statement: &'a str,
    parameter_codes: Codes<'a>,
    count: usize,
    /// Each value after its length. The lengths have been checked.
    parameters: &'a [u8],
    result_codes: Codes<'a>,
}

impl<'a> Bind<'a> {
    pub fn decode(mut body: &'a [u8]) -> Result<Self> {
        let (portal, statement) = (take_string(&mut body)?, take_string(&mut body)?);
        let parameter_codes = take_codes(&mut body)?;
        let count = usize::from(body.try_get_u16().map_err(|_| cut_short())?);
        let parameters = body;
        (0..count).try_for_each(|_| take_value(&mut body).map(drop))?;
        let parameters = &parameters[..parameters.len() - body.len()];
        let result_codes = take_codes(&mut body)?;
        if !body.is_empty() {
            return Err(violation("invalid message format"));
        }
        Ok(Self { portal, statement, parameter_codes, count, parameters, result_codes })
    }

    /// Whether its values can be read without holding up the thread's other connections.
    pub fn is_small(&self) -> bool {
        self.count <= INLINE_VALUES && self.parameters.len() <= INLINE_BYTES
    }

    pub fn result_formats(&self, columns: usize) -> Result<Formats> {
        decode_formats(self.result_codes, columns, |count| {
            format!("bind message has {count} result formats but query has {columns} columns")
        })
    }

    pub fn values(&self, types: &[Type], style: &Style) -> Result<Vec<Value>> {
        let mut values = Vec::with_capacity(types.len());
        self.read_values(types, style, &mut values).map(|()| values)
    }

    /// In place of those that `values` has.
    pub fn read_values(&self, types: &[Type], style: &Style, values: &mut Vec<Value>) -> Result<()> {
        let (supplied, required, name) = (self.count, types.len(), self.statement);
        let formats = decode_formats(self.parameter_codes, supplied, |count| {
            format!("bind message has {count} parameter formats but {supplied} parameters")
        })?;
        if supplied != required {
            return Err(violation(format!(
                "bind message supplies {supplied} parameters, but prepared statement \"{name}\" requires {required}"
            )));
        }
        let mut rest = self.parameters;
        values.clear();
        for (index, &ty) in types.iter().enumerate() {
            let value = match (take_value(&mut rest)?, formats.of(index)) {
                (None, _) => Ok(Value::Null),
                (Some(bytes), Format::Binary) => parse_binary(bytes, ty, style),
                (Some(bytes), Format::Text) => check_text(bytes).and_then(|text| parse_text(text, ty, style)),
            };
            values.push(value.map_err(|error| match self.portal {
                "" => error.context(format!("unnamed portal parameter ${}", index + 1)),
                name => error.context(format!("portal \"{name}\" parameter ${}", index + 1)),
            })?);
        }
        Ok(())
    }
}

fn take_codes<'a>(body: &mut &'a [u8]) -> Result<Codes<'a>> {
    let count = body.try_get_u16().map_err(|_| cut_short())?;
    Ok(body.split_off(..2 * usize::from(count)).ok_or_else(cut_short)?.as_chunks().0)
}

/// None for a null.
fn take_value<'a>(rest: &mut &'a [u8]) -> Result<Option<&'a [u8]>> {
    match rest.try_get_i32().map_err(|_| cut_short())? {
        -1 => Ok(None),
        length => {
            usize::try_from(length).ok().and_then(|length| rest.split_off(..length)).map(Some).ok_or_else(cut_short)
        }
    }
}

/// No code means text, and one code stands for all `count` values.
fn decode_formats(codes: Codes<'_>, count: usize, mismatch: impl Fn(usize) -> String) -> Result<Formats> {
    let decode = |code: &[u8; 2]| match i16::from_be_bytes(*code) {
        FORMAT_CODE_TEXT => Ok(Format::Text),
        FORMAT_CODE_BINARY => Ok(Format::Binary),
        code => Err(Error::new(SqlState::InvalidParameterValue, format!("unsupported format code: {code}"))),
    };
    match codes {
        [] => Ok(Formats::TEXT),
        [code] => decode(code).map(Formats::All),
        _ if codes.len() == count => codes.iter().map(decode).collect::<Result<_>>().map(Formats::Each),
        _ => Err(violation(mismatch(codes.len()))),
    }
}
