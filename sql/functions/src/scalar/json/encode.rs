//! SQL values as JSON text. `jsonb` is made by parsing that text, so the two types cannot disagree.

use fulmar_types::json::write_string;
use fulmar_types::{Array, DateFormat, Dimension, Jsonb, Record, Result, Style, Type, Value, to_text, write_text};

use crate::errors::{check_length, invalid_parameter};

/// A value with its type.
pub(super) type Typed<'a> = (&'a Value, Type);

/// In ISO 8601, whatever the session's `DateStyle`.
pub(super) fn iso_text(value: &Value, ty: Type, style: &Style) -> String {
    let text = to_text(value, ty, &Style { date_format: DateFormat::Iso, ..style.clone() });
    let (text, era) = text.strip_suffix(" BC").map_or((&*text, ""), |text| (text, " BC"));
    let has_zone = matches!(ty, Type::Timestamptz(_) | Type::TimeTz(_));
    let has_whole_hours = has_zone && text.rfind(['+', '-']).is_some_and(|sign| sign + 3 == text.len());
    format!("{}{}{era}", text.replacen(' ', "T", 1), if has_whole_hours { ":00" } else { "" })
}

pub(super) fn to_jsonb((value, ty): Typed<'_>, style: &Style) -> Result<Jsonb> {
    if let Value::Jsonb(jsonb) = value {
        return Ok(jsonb.clone());
    }
    let mut encoder = Encoder::new(style);
    encoder.value((value, ty))?;
    encoder.into_text().parse()
}

pub(super) struct Encoder<'a> {
    style: &'a Style,
    out: Vec<u8>,
}

impl<'a> Encoder<'a> {
    pub fn new(style: &'a Style) -> Self {
        Self { style, out: Vec::new() }
    }

    pub fn push(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    pub fn into_text(self) -> String {
        String::from_utf8(self.out).unwrap_or_default()
    }

    /// As a `json` or a `jsonb`.
    pub fn finish(self, ty: Type) -> Result<Value> {
        let text = self.into_text();
        if ty == Type::Jsonb { text.parse().map(Value::Jsonb) } else { Ok(Value::Text(text)) }
    }

    pub fn value(&mut self, (value, ty): Typed<'_>) -> Result<()> {
        match value {
            Value::Null => self.push("null"),
            Value::Bool(truth) => self.push(if *truth { "true" } else { "false" }),
            Value::Array(array) => self.array(array, ",")?,
            Value::Record(record) => self.record(record, ",")?,
            Value::Text(text) if ty == Type::Text => write_string(text, &mut self.out),
            _ if is_written_bare(value, ty) => write_text(value, ty, self.style, &mut self.out),
            _ => write_string(&self.scalar_text((value, ty)), &mut self.out),
        }
        check_length(self.out.len()).map(drop)
    }

    fn scalar_text(&self, (value, ty): Typed<'_>) -> String {
        match value {
            Value::Bool(truth) => truth.to_string(),
            Value::Date(_) | Value::Timestamp(_) => iso_text(value, ty, self.style),
            _ => to_text(value, ty, self.style),
        }
    }

    /// Gives the key's text too.
    pub fn key(&mut self, (value, ty): Typed<'_>) -> Result<String> {
        if ty == Type::Json || matches!(value, Value::Array(_) | Value::Record(_) | Value::Jsonb(_)) {
            return Err(invalid_parameter("key value must be scalar, not array, composite, or json"));
        }
        let text = self.scalar_text((value, ty));
        write_string(&text, &mut self.out);
        Ok(text)
    }

    /// `separator` is for the outermost level only, as for a record.
    pub fn array(&mut self, array: &Array, separator: &str) -> Result<()> {
        self.dimension(&array.values, array.element, array.dims.get(1..).unwrap_or_default(), separator)
    }

    fn dimension(&mut self, values: &[Value], ty: Type, inner: &[Dimension], separator: &str) -> Result<()> {
        self.push("[");
        for (position, slice) in values.chunks(inner.iter().map(|dim| dim.length).product()).enumerate() {
            self.push(if position == 0 { "" } else { separator });
            match inner {
                [] => self.value((&slice[0], ty))?,
                [_, rest @ ..] => self.dimension(slice, ty, rest, ",")?,
            }
        }
        self.push("]");
        Ok(())
    }

    pub fn record(&mut self, record: &Record, separator: &str) -> Result<()> {
        self.push("{");
        for (position, field) in record.fields.iter().enumerate() {
            self.push(if position == 0 { "" } else { separator });
            write_string(&field.name, &mut self.out);
            self.push(":");
            self.value((&field.value, field.ty))?;
        }
        self.push("}");
        Ok(())
    }
}

/// Whether the value's text form is JSON already.
fn is_written_bare(value: &Value, ty: Type) -> bool {
    match value {
        Value::Int(_) => ty.is_integer() || matches!(ty, Type::Numeric(_)),
        Value::Float(float) => float.is_finite(),
        Value::Numeric(number) => number.is_finite(),
        _ => matches!(ty, Type::Json | Type::Jsonb),
    }
}
