//! The lengths of time that an interval counts, and their spellings.

/// From shortest to longest.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Microsecond,
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Year,
    Decade,
    Century,
    Millennium,
}

impl Unit {
    /// Takes a word in lower case. Only its first ten letters count.
    pub fn named(word: &[u8]) -> Option<Self> {
        Some(match word.get(..10).unwrap_or(word) {
            b"us" | b"usec" | b"usecs" | b"usecond" | b"useconds" | b"microsecon" => Self::Microsecond,
            b"ms" | b"msec" | b"msecs" | b"msecond" | b"mseconds" | b"millisecon" => Self::Millisecond,
            b"s" | b"sec" | b"secs" | b"second" | b"seconds" => Self::Second,
            b"m" | b"min" | b"mins" | b"minute" | b"minutes" => Self::Minute,
            b"h" | b"hr" | b"hrs" | b"hour" | b"hours" => Self::Hour,
            b"d" | b"day" | b"days" => Self::Day,
            b"w" | b"week" | b"weeks" => Self::Week,
            b"mon" | b"mons" | b"month" | b"months" => Self::Month,
            b"y" | b"yr" | b"yrs" | b"year" | b"years" => Self::Year,
            b"dec" | b"decs" | b"decade" | b"decades" => Self::Decade,
            b"c" | b"cent" | b"century" | b"centuries" => Self::Century,
            b"mil" | b"mils" | b"millennia" | b"millennium" => Self::Millennium,
            _ => return None,
        })
    }
}
