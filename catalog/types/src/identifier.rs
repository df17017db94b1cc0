//! Names as SQL spells them.

const MAX_NAME_BYTES: usize = 63;

/// As much of `text` as an identifier, or a value of type `name`, can hold.
pub fn clip_name(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_NAME_BYTES)]
}

/// Puts a name in double quotes unless its characters would be read back as they are. Keywords are the caller's care.
pub fn quote_identifier(name: &str) -> String {
    let plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}
