//! PostgreSQL's spelling of floats, and its binary form of decimals.

use std::fmt::{Display, LowerExp};

use bytes::BufMut;
use skein_api::Error;

use super::failure::Answer;
use super::wire::Fields;

const POSITIVE: u16 = 0;
const NEGATIVE: u16 = 0x4000;
/// A binary decimal is written in base 10,000.
const GROUP: usize = 4;
/// Far more digits than a decimal has here, and few enough to write out.
const MAX_GROUPS: i32 = 100;

/// The fewest digits that read back as it. From 10 to the power of `digits` it has an exponent.
pub(super) fn float_text(value: impl Display + LowerExp, digits: u32) -> String {
    let scientific = format!("{value:e}");
    match scientific
        .split_once('e')
        .and_then(|(mantissa, power)| Some((mantissa, power.parse::<i32>().ok()?)))
    {
        Some((_, power)) if (-4..digits as i32).contains(&power) => value.to_string(),
        Some((mantissa, power)) => format!("{mantissa}e{power:+03}"),
        None => scientific.replace("inf", "Infinity"),
    }
}

/// From a decimal's text, such as `-12.50`.
pub(super) fn numeric_binary(text: &str) -> Vec<u8> {
    let (sign, digits) = text.strip_prefix('-').map_or((POSITIVE, text), |digits| (NEGATIVE, digits));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let (before, after) = (whole.len().next_multiple_of(GROUP), fraction.len().next_multiple_of(GROUP));
    let padded = format!("{whole:0>before$}{fraction:0<after$}");
    let group = |digits: &[u8]| digits.iter().fold(0, |group, digit| group * 10 + u16::from(digit - b'0'));
    let groups = Vec::from_iter(padded.as_bytes().chunks(GROUP).map(group));
    let first = groups.iter().position(|group| *group > 0);
    let significant = first
        .zip(groups.iter().rposition(|group| *group > 0))
        .map_or(&[][..], |(first, last)| &groups[first..=last]);

    let mut out = Vec::new();
    out.put_u16(significant.len() as u16);
    out.put_i16(first.map_or(0, |first| (before / GROUP) as i16 - 1 - first as i16));
    out.put_u16(sign);
    out.put_u16(fraction.len() as u16);
    significant.iter().for_each(|group| out.put_u16(*group));
    out
}

pub(super) fn numeric_text(binary: &mut Fields<'_>) -> Answer<String> {
    let (count, weight) =
        (u16::from_be_bytes(binary.number()?), i32::from(i16::from_be_bytes(binary.number()?)));
    let (sign, scale) =
        (u16::from_be_bytes(binary.number()?), usize::from(u16::from_be_bytes(binary.number()?)));
    let groups = (0..count).map(|_| binary.number().map(u16::from_be_bytes)).collect::<Answer<Vec<_>>>()?;
    let after = scale.div_ceil(GROUP) as i32;
    if ![POSITIVE, NEGATIVE].contains(&sign)
        || weight.max(after) > MAX_GROUPS
        || groups.iter().any(|it| *it > 9999)
    {
        return Err(Error::invalid("the decimal is not finite, or is out of range").into());
    }
    let group = |power: i32| {
        let group = usize::try_from(weight - power).ok().and_then(|index| groups.get(index));
        format!("{:04}", group.unwrap_or(&0))
    };
    let whole: String = (0..=weight).rev().map(group).collect();
    let fraction: String = (-after..0).rev().map(group).collect();
    let (sign, point) = (if sign == NEGATIVE { "-" } else { "" }, if scale > 0 { "." } else { "" });
    Ok(format!("{sign}{:0>1}{point}{}", whole.trim_start_matches('0'), &fraction[..scale]))
}
