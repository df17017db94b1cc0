//! The binary form as text.

use super::{Kind, Node, Token};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// On one line, with a space after each comma and colon.
    Spaced,
    /// As `jsonb_pretty`.
    Indented,
}

/// Writes `text` as a JSON string.
pub fn write_string(text: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    let mut rest = text.as_bytes();
    while let Some(at) = rest.iter().position(|&byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        out.extend_from_slice(&rest[..at]);
        out.push(b'\\');
        match rest[at] {
            byte @ (b'"' | b'\\') => out.push(byte),
            0x08 => out.push(b'b'),
            0x0c => out.push(b'f'),
            b'\n' => out.push(b'n'),
            b'\r' => out.push(b'r'),
            b'\t' => out.push(b't'),
            byte => out.extend_from_slice(format!("u{byte:04x}").as_bytes()),
        }
        rest = &rest[at + 1..];
    }
    out.extend_from_slice(rest);
    out.push(b'"');
}

impl Node<'_> {
    pub fn write(self, layout: Layout, out: &mut Vec<u8>) {
        let new_line = |depth: usize, out: &mut Vec<u8>| {
            if layout == Layout::Indented {
                out.push(b'\n');
                out.resize(out.len() + 4 * depth, b' ');
            }
        };
        let (mut depth, mut is_first, mut follows_key) = (0, true, false);
        for token in self.tokens() {
            if depth > 0 && !follows_key && !matches!(token, Token::End(_)) {
                if !is_first {
                    out.extend_from_slice(if layout == Layout::Spaced { b", " } else { b"," });
                }
                new_line(depth, out);
            }
            is_first = matches!(token, Token::Array(_) | Token::Object(_));
            follows_key = matches!(token, Token::Key(_));
            depth += usize::from(is_first);
            match token {
                Token::Null => out.extend_from_slice(b"null"),
                Token::String(text) => write_string(text, out),
                Token::Number(number) => number.write_text(out),
                Token::Bool(value) => out.extend_from_slice(if value { b"true" } else { b"false" }),
                Token::Array(_) => out.push(b'['),
                Token::Object(_) => out.push(b'{'),
                Token::Key(key) => {
                    write_string(key, out);
                    out.extend_from_slice(b": ");
                }
                Token::End(kind) => {
                    depth -= 1;
                    new_line(depth, out);
                    out.push(if kind == Kind::Array { b']' } else { b'}' });
                }
            }
        }
    }

    pub fn to_text(self, layout: Layout) -> String {
        let mut out = Vec::with_capacity(self.0.len() + 8);
        self.write(layout, &mut out);
        String::from_utf8(out).unwrap_or_default()
    }

    /// As `->>` gives it: a string without its quotes, and nothing for JSON's null.
    pub fn unquoted(self) -> Option<String> {
        match self.as_str() {
            Some(text) => Some(text.into()),
            None => (self.kind() != Kind::Null).then(|| self.to_text(Layout::Spaced)),
        }
    }
}
