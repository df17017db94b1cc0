//! Names as SQL spells them.

/// Puts a name in double quotes unless its characters would be read back as they are. Keywords are the caller's care.
pub fn quote_identifier(name: &str) -> String {
    let plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}
