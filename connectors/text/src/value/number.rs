//! Numbers, in any of the ways that people group and separate their digits.

use std::borrow::Cow;
use std::str::FromStr;

use arrow::datatypes::ArrowNativeTypeOp;

use super::{Unfit, is_any_of};

const GROUP_SEPARATORS: [char; 8] = [',', '.', ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];

/// What is known of a column's decimal separator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Separator {
    Point,
    Comma,
    /// Nothing tells. `1.234` has a decimal point, and `1,234` is refused.
    Presumed,
    /// The file may be from where points group digits, so `1.234` is refused as well.
    Doubtful,
}

impl Separator {
    fn trusts_point(self) -> bool {
        matches!(self, Self::Point | Self::Presumed)
    }

    fn plain(self, text: &str) -> Result<Cow<'_, str>, Unfit> {
        let (own, other) = if self == Self::Comma { (',', '.') } else { ('.', ',') };
        let is_unsettled = match self {
            Self::Point | Self::Comma => false,
            Self::Presumed => text.contains([',', '，']),
            Self::Doubtful => text.contains([',', '.', '，', '．']),
        };
        match respell(text, own) {
            Some(_) if is_unsettled && respell(text, other).is_some() => Err(Unfit::AmbiguousSeparator),
            Some(plain) => Ok(plain),
            None if respell(text, other).is_some() => Err(Unfit::OtherSeparator),
            None => Err(Unfit::Malformed),
        }
    }
}

/// The number as a program would write it, if it is one when `decimal` separates its fraction.
pub(crate) fn respell(text: &str, decimal: char) -> Option<Cow<'_, str>> {
    if Digits::parse(text).is_some() && (decimal == '.' || !text.contains('.')) {
        return Some(text.into());
    }
    if text.contains(|character| half_width(character) != character) {
        return respell(&text.chars().map(half_width).collect::<String>(), decimal)
            .map(|plain| plain.into_owned().into());
    }
    let (sign, unsigned) = match text.strip_prefix(['-', '\u{2212}']).or_else(|| as_in_accounts(text)) {
        Some(unsigned) => ("-", unsigned),
        None => text.strip_prefix('+').map_or(("", text), |unsigned| ("+", unsigned)),
    };
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == decimal) {
        return None;
    }
    let (whole, fraction) = unsigned.split_once(decimal).unzip();
    let whole = whole.unwrap_or(unsigned);
    let mut plain = sign.to_owned();
    match whole.chars().find(|character| GROUP_SEPARATORS.contains(character)) {
        Some(separator) => {
            for (index, group) in whole.split(separator).enumerate() {
                let fits =
                    if index == 0 { group.len() <= 3 && !group.starts_with('0') } else { group.len() == 3 };
                plain.push_str((fits && are_digits(group)).then_some(group)?);
            }
        }
        None => plain.push_str(whole),
    }
    plain.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    Digits::parse(&plain).is_some().then_some(plain.into())
}

/// The size of a negative amount: `(7.25)` or `7.25-`. `(5)` is as likely a label, and `(1,5)` a pair.
fn as_in_accounts(text: &str) -> Option<&str> {
    let bracketed = || text.strip_prefix('(')?.strip_suffix(')').filter(|size| size.contains('.'));
    text.strip_suffix('-').filter(|size| size.contains(['.', ','])).or_else(bracketed)
}

/// East Asian keyboards have a wide form of each character of a number.
fn half_width(character: char) -> char {
    match character {
        '＋'..='．' | '０'..='９' => char::from_u32(u32::from(character) - 0xfee0).unwrap_or(character),
        _ => character,
    }
}

#[inline]
pub(crate) fn integer<T: FromStr + TryFrom<i128>>(text: &str, separator: Separator) -> Result<T, Unfit> {
    text.parse().or_else(|_| {
        let plain = separator.plain(text)?;
        let digits = Digits::parse(&plain).ok_or(Unfit::Malformed)?;
        match digits.scaled::<i128>(38, 0)? {
            (value, true) => T::try_from(value).map_err(|_| Unfit::OutOfRange),
            (_, false) => Err(Unfit::Fraction),
        }
    })
}

#[inline]
pub(crate) fn float<T: FromStr + Copy + Into<f64>>(text: &str, separator: Separator) -> Result<T, Unfit> {
    if separator.trusts_point()
        && let Ok(value) = text.parse::<T>()
        && value.into().is_normal()
    {
        return Ok(value);
    }
    if is_non_finite(text) {
        return text.parse().map_err(|_| Unfit::Malformed);
    }
    let plain = separator.plain(text)?;
    let value: T = plain.parse().map_err(|_| Unfit::Malformed)?;
    let is_zero = Digits::parse(&plain).is_some_and(|digits| digits.significant().next().is_none());
    if value.into().is_finite() && is_zero == (value.into() == 0.0) {
        Ok(value)
    } else {
        Err(Unfit::OutOfRange)
    }
}

pub(super) fn is_non_finite(text: &str) -> bool {
    is_any_of(text.strip_prefix(['-', '+']).unwrap_or(text), &["nan", "inf", "infinity"])
}

#[inline]
pub(crate) fn decimal<T: ArrowNativeTypeOp>(
    text: &str,
    separator: Separator,
    precision: u8,
    scale: i8,
) -> Result<T, Unfit> {
    let scaled = |digits: Digits| digits.scaled(precision, scale).map(|(value, _)| value);
    match Digits::parse(text) {
        Some(digits) if separator.trusts_point() => scaled(digits),
        _ => scaled(Digits::parse(&separator.plain(text)?).ok_or(Unfit::Malformed)?),
    }
}

/// The parts of `-12.5e3`.
pub(super) struct Digits<'a> {
    is_negative: bool,
    pub(super) whole: &'a str,
    pub(super) fraction: Option<&'a str>,
    pub(super) exponent: Option<i32>,
}

impl<'a> Digits<'a> {
    #[inline]
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let split = |text: &'a str| text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let (whole, rest) = split(text.strip_prefix(['-', '+']).unwrap_or(text));
        let (fraction, after) = rest.strip_prefix('.').map(split).unzip();
        let exponent = match after.unwrap_or(rest) {
            "" => None,
            rest => Some(rest.strip_prefix(['e', 'E'])?.parse().ok()?),
        };
        let has_digits = !whole.is_empty() || fraction.is_some_and(|fraction| !fraction.is_empty());
        has_digits.then_some(Self { is_negative: text.starts_with('-'), whole, fraction, exponent })
    }

    fn all(&self) -> impl Iterator<Item = u8> {
        self.whole.bytes().chain(self.fraction.unwrap_or_default().bytes()).map(|digit| digit - b'0')
    }

    fn significant(&self) -> impl Iterator<Item = u8> {
        self.all().skip_while(|&digit| digit == 0)
    }

    /// The number times ten to the `scale`, rounded half away from zero, and whether that is exact.
    /// `T` must hold `precision` digits.
    pub(super) fn scaled<T: ArrowNativeTypeOp>(&self, precision: u8, scale: i8) -> Result<(T, bool), Unfit> {
        let mut digits = self.significant().peekable();
        if digits.peek().is_none() {
            return Ok((T::ZERO, true));
        }
        let zeros = self.all().take_while(|&digit| digit == 0).count();
        let kept =
            self.whole.len() as i64 - zeros as i64 + i64::from(self.exponent.unwrap_or(0)) + i64::from(scale);
        if kept > precision.into() {
            return Err(Unfit::OutOfRange);
        }
        let ten = T::usize_as(10);
        let mut value = (0..kept).fold(T::ZERO, |value, _| {
            value.mul_wrapping(ten).add_wrapping(T::usize_as(digits.next().unwrap_or(0).into()))
        });
        if kept >= 0 && digits.peek().is_some_and(|&digit| digit >= 5) {
            value = value.add_wrapping(T::ONE);
            if value.is_ge(ten.pow_wrapping(precision.into())) {
                return Err(Unfit::OutOfRange);
            }
        }
        Ok((if self.is_negative { value.neg_wrapping() } else { value }, digits.all(|digit| digit == 0)))
    }
}

fn are_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}
