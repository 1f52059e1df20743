//! Kubernetes quantities, such as `250m`, `1.5Gi` and `12e6`.

use std::{fmt, str::FromStr};

use crate::text::{nearest, quoted};

const MAX_CHARACTERS: usize = 128;
/// A quantity's magnitude is below ten to this power.
pub const MAX_DIGITS: u32 = 27;

pub const NANOS_PER_UNIT: i128 = 1_000_000_000;
/// Each is a thousand times the last, from 10⁻⁹.
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// Each is 1024 times the last, from 1.
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// An exact multiple of 10⁻⁹, and the style that it prints in.
#[derive(Debug, Clone, Copy)]
pub struct Quantity {
    nanos: i128,
    style: Style,
    representation: Representation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Decimal,
    Binary,
    Exponent,
}

/// How upstream would hold the quantity, which follows from how it was written. A sum has the later of two.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Representation {
    /// An `int64` times a power of ten that is not negative.
    Integer,
    /// An `int64` times a negative power of ten, as for `1000m` or `1.0`.
    Fraction,
    /// An arbitrary-precision decimal, as for `1.5Gi` or a number with many digits.
    Decimal,
}

impl Representation {
    fn of(whole: &str, fraction: &str, Suffix { style, tens, kibis }: Suffix) -> Self {
        let digits = whole.trim_start_matches('0').len().max(1) + fraction.len();
        let fits = match style {
            Style::Binary => fraction.is_empty() && digits + 3 * kibis <= 14,
            Style::Decimal | Style::Exponent => digits <= 18,
        };
        match tens - fraction.len() as i64 {
            0.. if fits => Self::Integer,
            -9..0 if fits => Self::Fraction,
            _ => Self::Decimal,
        }
    }
}

#[derive(Clone, Copy)]
struct Suffix {
    style: Style,
    /// The power of 10 that it stands for.
    tens: i64,
    /// The power of 1024.
    kibis: usize,
}

impl Quantity {
    pub fn new(nanos: i128, style: Style) -> Self {
        Self { nanos, style, representation: Representation::Integer }
    }

    pub fn nanos(self) -> i128 {
        self.nanos
    }

    /// The value as upstream turns it into a float: its digits times a power of ten, so `7900m` is `7900 × 0.001`.
    pub fn approximate(self) -> f64 {
        match self.nanos {
            nanos if nanos % NANOS_PER_UNIT == 0 => (nanos / NANOS_PER_UNIT) as f64,
            nanos if nanos % 1_000_000 == 0 => (nanos / 1_000_000) as f64 * 1e-3,
            nanos if nanos % 1000 == 0 => (nanos / 1000) as f64 * 1e-6,
            nanos => nanos as f64 * 1e-9,
        }
    }

    /// Upstream's `AsInt64`, which goes by the representation and not by the value: `1000m` has none.
    pub fn as_int64(self) -> Option<i64> {
        let is_whole = self.representation == Representation::Integer && self.nanos % NANOS_PER_UNIT == 0;
        i64::try_from(self.nanos / NANOS_PER_UNIT).ok().filter(|_| is_whole)
    }

    pub fn checked_add(self, other: Self) -> Option<Self> {
        let representation = match self.representation.max(other.representation) {
            Representation::Fraction if other.nanos == 0 => self.representation,
            Representation::Fraction if self.nanos == 0 => other.representation,
            later => later,
        };
        Some(Self { nanos: self.nanos.checked_add(other.nanos)?, style: self.style, representation })
    }

    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.checked_add(Self { nanos: other.nanos.checked_neg()?, ..other })
    }
}

impl From<i64> for Quantity {
    fn from(units: i64) -> Self {
        Self::new(i128::from(units) * NANOS_PER_UNIT, Style::Decimal)
    }
}

/// Why a text is not a quantity.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(String);

impl FromStr for Quantity {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let refuse = |why: &str| ParseError(format!("{} is not a quantity: {why}", quoted(text)));
        if text.len() > MAX_CHARACTERS {
            return Err(refuse(&format!("the limit is {MAX_CHARACTERS} characters")));
        }
        let signed = text.trim();
        let unsigned = signed.strip_prefix(['+', '-']).unwrap_or(signed);
        let suffix = unsigned.trim_start_matches(|character: char| character.is_ascii_digit() || character == '.');
        let number = &unsigned[..unsigned.len() - suffix.len()];
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || whole.len() + fraction.len() == 0 {
            return Err(refuse("write a number and an optional suffix, such as 250m or 1.5Gi"));
        }
        let scale @ Suffix { style, tens, kibis } = read_suffix(suffix).ok_or_else(|| {
            let near = nearest(suffix, BINARY.into_iter().skip(1)).map(|near| format!("; did you mean {near}?"));
            refuse(&format!("{} is no suffix{}", quoted(suffix), near.unwrap_or_default()))
        })?;

        let digits = whole.bytes().chain(fraction.bytes()).rev().map(|digit| u32::from(digit - b'0')).collect();
        let magnitude =
            round_up((0..kibis).fold(digits, |digits, _| times_1024(digits)), tens + 9 - fraction.len() as i64);
        let magnitude = match style {
            Style::Binary => Some(magnitude.unwrap_or(i128::MAX).min(i128::from(i64::MAX) * NANOS_PER_UNIT)),
            Style::Decimal | Style::Exponent => magnitude.filter(|nanos| *nanos < 10_i128.pow(MAX_DIGITS + 9)),
        };
        let magnitude = magnitude.ok_or_else(|| refuse(&format!("the limit is 1e{MAX_DIGITS}")))?;
        let nanos = if signed.starts_with('-') { -magnitude } else { magnitude };
        Ok(Self { nanos, style, representation: Representation::of(whole, fraction, scale) })
    }
}

fn read_suffix(suffix: &str) -> Option<Suffix> {
    if let Some(index) = DECIMAL.iter().position(|known| *known == suffix) {
        return Some(Suffix { style: Style::Decimal, tens: 3 * index as i64 - 9, kibis: 0 });
    }
    if let Some(index) = BINARY.iter().position(|known| *known == suffix) {
        return Some(Suffix { style: Style::Binary, tens: 0, kibis: index });
    }
    let exponent: i32 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
    Some(Suffix { style: Style::Exponent, tens: exponent.into(), kibis: 0 })
}

// A number may have more digits than any integer type holds, so these two work on digits, least significant first.

fn times_1024(mut digits: Vec<u32>) -> Vec<u32> {
    digits.extend([0; 4]);
    let mut carry = 0;
    for digit in &mut digits {
        carry += *digit * 1024;
        (*digit, carry) = (carry % 10, carry / 10);
    }
    digits
}

/// The digits times `10^shift`, or `None` if that overflows.
fn round_up(digits: Vec<u32>, shift: i64) -> Option<i128> {
    let (dropped, kept) = digits.split_at(usize::try_from(-shift).unwrap_or(0).min(digits.len()));
    let kept = kept.iter().rev().try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add((*digit).into()))?;
    let scaled = if kept == 0 { 0 } else { kept.checked_mul(10_i128.checked_pow(u32::try_from(shift.max(0)).ok()?)?)? };
    scaled.checked_add(dropped.iter().any(|digit| *digit != 0).into())
}

/// The canonical text: a whole number with the largest suffix of its style that loses nothing.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reduce = |mut number: i128, base: i128, most: usize| {
            let mut steps = 0;
            while steps < most && number % base == 0 {
                (number, steps) = (number / base, steps + 1);
            }
            (number, steps)
        };
        let units = self.nanos / NANOS_PER_UNIT;
        match self.style {
            _ if self.nanos == 0 => f.write_str("0"),
            Style::Binary if self.nanos % NANOS_PER_UNIT == 0 && units.abs() >= 1024 => {
                let (number, steps) = reduce(units, 1024, BINARY.len() - 1);
                write!(f, "{number}{}", BINARY[steps])
            }
            Style::Binary | Style::Decimal => {
                let (number, steps) = reduce(self.nanos, 1000, DECIMAL.len() - 1);
                write!(f, "{number}{}", DECIMAL[steps])
            }
            Style::Exponent => match reduce(self.nanos, 1000, usize::MAX) {
                (number, 3) => write!(f, "{number}"),
                (number, steps) => write!(f, "{number}e{}", 3 * steps as i64 - 9),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn extremes_round_cap_or_are_refused() {
        for (text, canonical) in [
            ("1e-2000000000", Some("1e-9")),
            ("0e2000000000", Some("0")),
            ("1e2000000000", None),
            ("1e27", None),
            ("99999999999999999999999999999999999999999999Ei", Some("9223372036854775807")),
            ("0.00000000000000000000000000000000000000000001", Some("1n")),
            (".", None),
            ("Ki", None),
        ] {
            assert_eq!(
                text.parse::<Quantity>().ok().map(|quantity| quantity.to_string()).as_deref(),
                canonical,
                "{text}"
            );
        }
    }

    proptest! {
        #![proptest_config(seeded(4000))]

        #[test]
        fn any_text_is_refused_or_keeps_its_value_in_canonical_form(text in "[-+ ]?[0-9]{0,24}\\.?[0-9]{0,12}[eEnmkKGPµ]?[-i]?[0-9]{0,2}") {
            if let Ok(quantity) = text.parse::<Quantity>() {
                prop_assert_eq!(quantity.to_string().parse().map(Quantity::nanos), Ok(quantity.nanos()));
            }
        }
    }
}
