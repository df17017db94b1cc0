//! `inet` and `cidr`: an address and the length of its network prefix.
//!
//! The stored bytes sort as SQL does: a header with the version and family, the network, the prefix length, and the
//! address. IPv4 takes ten, which an array holds inline.

use std::fmt;
use std::net::{Ipv4Addr, Ipv6Addr};

use crate::text_io::invalid_syntax;
use crate::{Error, Result, SqlState, Type};

/// Version 1, then the family.
const STORED_V4: u8 = 0x14;
const STORED_V6: u8 = 0x16;
const WIRE_V4: u8 = 2;
const WIRE_V6: u8 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inet {
    /// In the low `width` bits.
    pub address: u128,
    pub prefix: u8,
    /// 32 or 128.
    pub width: u8,
}

fn big_endian(bytes: &[u8]) -> u128 {
    bytes.iter().fold(0, |sum, &byte| sum << 8 | u128::from(byte))
}

impl Inet {
    /// The bits that an address of this family has.
    pub fn all_bits(self) -> u128 {
        u128::MAX >> (128 - self.width)
    }

    pub fn host_mask(self) -> u128 {
        self.all_bits().checked_shr(self.prefix.into()).unwrap_or(0)
    }

    pub fn network(self) -> Self {
        Self { address: self.address & !self.host_mask(), ..self }
    }

    /// The address with no network around it.
    pub fn host(self) -> Self {
        Self { prefix: self.width, ..self }
    }

    /// Whether `other`'s network is this one or lies within it.
    pub fn covers(self, other: Self) -> bool {
        self.width == other.width
            && self.prefix <= other.prefix
            && (self.address ^ other.address) & !self.host_mask() == 0
    }

    fn write_address(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.address.to_be_bytes()[16 - usize::from(self.width / 8)..]);
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(2 + usize::from(self.width / 4));
        bytes.push(if self.width == 32 { STORED_V4 } else { STORED_V6 });
        self.network().write_address(&mut bytes);
        bytes.push(self.prefix);
        self.write_address(&mut bytes);
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (width, rest) = match bytes {
            [STORED_V4, rest @ ..] if rest.len() == 9 && rest[4] <= 32 => (32, &rest[4..]),
            [STORED_V6, rest @ ..] if rest.len() == 33 && rest[16] <= 128 => (128, &rest[16..]),
            [header @ 0x20..=0xff, ..] => {
                return Err(Error::unsupported(format!("stored inet of version {}", header >> 4)));
            }
            _ => return Err(Error::new(SqlState::DataCorrupted, "invalid stored inet value")),
        };
        Ok(Self { address: big_endian(&rest[1..]), prefix: rest[0], width })
    }

    pub fn parse(text: &str, ty: Type) -> Result<Self> {
        let (address, prefix) = text.split_once('/').map_or((text, None), |(address, prefix)| (address, Some(prefix)));
        let parsed = || {
            let prefix = prefix.map_or(Some(None), |digits| decimal(digits).map(Some))?;
            if address.contains(':') {
                let address = address.parse::<Ipv6Addr>().ok()?.to_bits();
                Some(Self { address, prefix: prefix.unwrap_or(128), width: 128 })
            } else {
                parse_v4(address, prefix, ty)
            }
        };
        let inet = parsed().filter(|inet| inet.prefix <= inet.width).ok_or_else(|| invalid_syntax(ty, text))?;
        if ty == Type::Cidr && inet != inet.network() {
            return Err(Error::new(SqlState::InvalidTextRepresentation, format!("invalid cidr value: \"{text}\""))
                .detail("Value has bits set to right of mask."));
        }
        Ok(inet)
    }

    /// An `inet` leaves out the prefix of a single host.
    pub fn to_text(self, ty: Type) -> String {
        if ty == Type::Cidr || self.prefix < self.width { format!("{self}/{}", self.prefix) } else { self.to_string() }
    }

    pub fn write_wire(self, ty: Type, out: &mut Vec<u8>) {
        let family = if self.width == 32 { WIRE_V4 } else { WIRE_V6 };
        out.extend_from_slice(&[family, self.prefix, (ty == Type::Cidr).into(), self.width / 8]);
        self.write_address(out);
    }

    pub fn from_wire(bytes: &[u8], ty: Type) -> Result<Self> {
        let inet = match *bytes {
            [WIRE_V4, prefix @ ..=32, _, length @ 4, ref address @ ..]
            | [WIRE_V6, prefix @ ..=128, _, length @ 16, ref address @ ..]
                if address.len() == usize::from(length) =>
            {
                Some(Self { address: big_endian(address), prefix, width: length * 8 })
            }
            _ => None,
        };
        inet.filter(|&inet| ty != Type::Cidr || inet == inet.network()).ok_or_else(|| {
            Error::new(SqlState::InvalidBinaryRepresentation, format!("invalid external \"{ty}\" value"))
        })
    }
}

fn decimal(digits: &str) -> Option<u8> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

/// Octets may be left off the end: by an `inet` if its prefix does not reach them, and by a `cidr` always.
fn parse_v4(text: &str, prefix: Option<u8>, ty: Type) -> Option<Inet> {
    let octets: Vec<u8> = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) if ty == Type::Cidr => hex::decode(digits.to_owned() + &"0"[..digits.len() % 2]).ok()?,
        _ if ty == Type::Cidr => text.split('.').map(decimal).collect::<Option<_>>()?,
        _ => text.split_terminator('.').map(decimal).collect::<Option<_>>()?,
    };
    let given = 8 * u8::try_from(octets.len()).ok().filter(|count| (1..=4).contains(count))?;
    let prefix = match (prefix, ty) {
        (Some(prefix), Type::Cidr) => prefix,
        (Some(prefix), _) => (prefix / 8 * 8 <= given).then_some(prefix)?,
        // The network's class decides, as it did before 1993.
        (None, Type::Cidr) => match octets[0] {
            224 if given == 8 => 4,
            240.. => 32,
            192..224 => given.max(24),
            128..192 => given.max(16),
            _ => given,
        },
        (None, _) => (given == 32).then_some(32)?,
    };
    Some(Inet { address: big_endian(&octets) << (32 - given), prefix, width: 32 })
}

/// The address alone.
impl fmt::Display for Inet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let low = Ipv4Addr::from_bits(self.address as u32);
        match (self.width, self.address) {
            (32, _) => low.fmt(f),
            (_, 0x1_0000..=0xffff_ffff) => write!(f, "::{low}"),
            (_, address) => Ipv6Addr::from_bits(address).fmt(f),
        }
    }
}
