//! Keeps a role's password out of what is shown of a statement. It goes by words alone, since the text need not parse.

use fulmar_types::Error;

/// The text up to where a password may follow.
fn before_password(sql: &str) -> Option<&str> {
    let steps: [&[&str]; 3] = [&["create", "alter"], &["role", "user", "group"], &["password"]];
    let (mut step, mut start) = (0, 0);
    for word in sql.as_bytes().split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_') {
        let end = start + word.len();
        if steps[step].iter().any(|known| word.eq_ignore_ascii_case(known.as_bytes())) {
            step += 1;
            if step == steps.len() {
                return Some(&sql[..end]);
            }
        }
        start = end + 1;
    }
    None
}

pub fn without_password(sql: &str) -> String {
    before_password(sql).map_or_else(|| sql.to_owned(), |shown| format!("{shown} <hidden>"))
}

/// A syntax error keeps its position, but does not quote the text there.
pub(super) fn without_quotation(mut error: Error, sql: &str) -> Error {
    if let (Some(_), Some(end)) = (before_password(sql), error.message().find(" at or near ")) {
        error.fields_mut().message.truncate(end);
    }
    error
}
