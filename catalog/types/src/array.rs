//! Arrays of one dimension that count from 1, which functions and system tables give but no client can yet send.
//!
//! An array is a [`Value::Bytes`] with its elements as the protocol carries them: each is a length, -1 for a null, and
//! its binary form. That fits every type, but the bytes are not in SQL's order, so arrays cannot be compared.

use serde::{Deserialize, Serialize};

use crate::text_io::is_space;
use crate::{Style, Type, Value, parse_binary, to_text, write_binary};

// Stored by position: add variants at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Element {
    Text,
    Name,
}

impl Element {
    pub fn ty(self) -> Type {
        match self {
            Self::Text => Type::Text,
            Self::Name => Type::Name,
        }
    }

    pub fn array(self, elements: impl IntoIterator<Item = Value>) -> Value {
        let mut bytes = Vec::new();
        for element in elements {
            let start = bytes.len();
            bytes.extend_from_slice(&(-1i32).to_be_bytes());
            if !element.is_null() {
                write_binary(&element, self.ty(), &mut bytes);
                let length = (bytes.len() - start - 4) as i32;
                bytes[start..][..4].copy_from_slice(&length.to_be_bytes());
            }
        }
        Value::Bytes(bytes)
    }

    pub fn elements(self, array: &[u8]) -> impl Iterator<Item = Value> {
        fields(array).map(move |field| field.and_then(|bytes| parse_binary(bytes, self.ty()).ok()).unwrap_or_default())
    }
}

fn fields(mut array: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    std::iter::from_fn(move || {
        let length;
        (length, array) = array.split_first_chunk()?;
        Some(usize::try_from(i32::from_be_bytes(*length)).ok().and_then(|length| array.split_off(..length)))
    })
}

pub(crate) fn write_array_text(array: &[u8], element: Element, style: &Style, out: &mut Vec<u8>) {
    out.push(b'{');
    for (position, value) in element.elements(array).enumerate() {
        if position > 0 {
            out.push(b',');
        }
        let text = to_text(&value, element.ty(), style);
        let is_special = |byte| is_space(byte) || b"{},\"\\".contains(&byte);
        if value.is_null() {
            out.extend_from_slice(b"NULL");
        } else if text.is_empty() || text.eq_ignore_ascii_case("null") || text.bytes().any(is_special) {
            out.extend_from_slice(format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")).as_bytes());
        } else {
            out.extend_from_slice(text.as_bytes());
        }
    }
    out.push(b'}');
}

pub(crate) fn write_array_binary(array: &[u8], element: Element, out: &mut Vec<u8>) {
    let (count, has_null) = (fields(array).count() as u32, fields(array).any(|field| field.is_none()));
    // An empty array has no dimension, and so no length and lower bound.
    let header = [count.min(1), has_null.into(), element.ty().oid(), count, 1];
    out.extend(header[..if count == 0 { 3 } else { 5 }].iter().flat_map(|word| word.to_be_bytes()));
    out.extend_from_slice(array);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn forms(elements: &[Option<&str>]) -> (String, String) {
        let array = Element::Text.array(elements.iter().map(|e| e.map_or(Value::Null, |e| Value::Text(e.into()))));
        let (ty, mut binary) = (Type::Array(Element::Text), Vec::new());
        write_binary(&array, ty, &mut binary);
        (to_text(&array, ty, &Style::default()), hex::encode(binary))
    }

    #[test]
    fn arrays_have_postgresqls_forms() {
        assert_eq!(forms(&[]), ("{}".into(), "000000000000000000000019".into()));
        let binary = "00000001000000010000001900000002000000010000000161ffffffff";
        assert_eq!(forms(&[Some("a"), None]), ("{a,NULL}".into(), binary.into()));
        let awkward = ["", "Null", "a b", "\"\\", "{,}", "é=1"].map(Some);
        assert_eq!(forms(&awkward).0, r#"{"","Null","a b","\"\\","{,}",é=1}"#);
    }
}
