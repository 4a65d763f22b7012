//! Quantities, and what pods request of a node.

use std::iter::Sum;
use std::ops::{Add, Mul, Sub};

use serde::Serialize;
use serde_json::Value;

/// A quantity in billionths, the API server's own precision: `0.5` equals `500m`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(i128);

impl Quantity {
    pub fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Self::parse(text),
            Value::Number(number) => Self::parse(&number.to_string()),
            _ => None,
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let text = Some(text.trim()).filter(|text| !text.is_empty())?;
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (number, suffix) =
            unsigned.split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        // The server reads a suffix without digits as zero.
        let digits: u128 = format!("0{whole}{fraction}").parse().ok()?;
        let (twos, tens) = scale(suffix)?;
        let scaled = digits.checked_mul(1 << twos)?;
        let shift = tens.checked_add(9)?.checked_sub(i32::try_from(fraction.len()).ok()?)?;
        let power = 10_u128.checked_pow(shift.unsigned_abs());
        // The server rounds what is finer than a billionth away from zero.
        let nanos = if shift >= 0 { scaled.checked_mul(power?)? } else { scaled.div_ceil(power.unwrap_or(u128::MAX)) };
        let nanos = i128::try_from(nanos).ok()?;
        Some(Self(if text.starts_with('-') { -nanos } else { nanos }))
    }

    /// The text that Go writes for a quantity, which keeps the family of its suffix: `0.5` is `500m`, `1024Mi` is `1Gi`.
    pub fn spelling(value: &Value) -> Option<String> {
        let given = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
        let quantity = Self::parse(&given)?;
        Some(if is_kept_as_given(&given) { given } else { quantity.spelt_like(&given) })
    }

    /// Rounded up to thousandths, as the API server does in a resource list. Nothing if that changes nothing.
    pub fn rounded(value: &Value) -> Option<String> {
        let quantity = Self::from_value(value).filter(|quantity| quantity.0 % 1_000_000 != 0)?;
        Some(Self(i128::from(quantity.millis()) * 1_000_000).spelt_like(value.as_str().unwrap_or_default()))
    }

    fn spelt_like(self, given: &str) -> String {
        const BILLION: i128 = 1_000_000_000;
        let divide = |mut number: i128, base, most| {
            let mut times = 0;
            while number != 0 && number % base == 0 && times < most {
                (number, times) = (number / base, times + 1);
            }
            (number, times)
        };
        if self.0 == 0 {
            return "0".to_owned();
        }
        if given.ends_with('i') && self.0 % BILLION == 0 && self.0.abs() >= 1024 * BILLION {
            let (number, times) = divide(self.0 / BILLION, 1024, 6);
            return format!("{number}{}", ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"][times]);
        }
        let (number, times) = divide(self.0, 1000, 9);
        match given.contains(['e', 'E']) && given.ends_with(|last: char| last.is_ascii_digit()) {
            true if times != 3 => format!("{number}e{}", times.cast_signed() * 3 - 9),
            _ => format!("{number}{}", ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"][times]),
        }
    }

    /// In thousandths, rounded up.
    pub fn millis(self) -> i64 {
        self.in_units_of(1_000_000)
    }

    /// In whole units, rounded up.
    pub fn units(self) -> i64 {
        self.in_units_of(1_000_000_000)
    }

    fn in_units_of(self, nanos: u128) -> i64 {
        let size = i64::try_from(self.0.unsigned_abs().div_ceil(nanos)).unwrap_or(i64::MAX);
        if self.0 < 0 { -size } else { size }
    }
}

/// Go does not respell a text that it takes for canonical, such as `1.500` or `+2`.
fn is_kept_as_given(text: &str) -> bool {
    let unsigned = text.trim_start_matches(['+', '-']);
    let (number, suffix) =
        unsigned.split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let whole = whole.trim_start_matches('0');
    match scale(suffix) {
        _ if whole.is_empty() => false,
        Some((0, tens)) => {
            (i64::from(tens) - fraction.len() as i64) % 3 == 0 && !format!("{whole}{fraction}").ends_with("000")
        }
        _ => fraction.is_empty() && whole.parse().is_ok_and(|count: u64| !count.is_multiple_of(8)),
    }
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(u32, i32)> {
    const BINARY: [(&str, u32); 6] = [("Ki", 10), ("Mi", 20), ("Gi", 30), ("Ti", 40), ("Pi", 50), ("Ei", 60)];
    const DECIMAL: [(&str, i32); 10] =
        [("n", -9), ("u", -6), ("m", -3), ("", 0), ("k", 3), ("M", 6), ("G", 9), ("T", 12), ("P", 15), ("E", 18)];
    let binary = BINARY.iter().find(|(name, _)| *name == suffix).map(|&(_, twos)| (twos, 0));
    let decimal = || DECIMAL.iter().find(|(name, _)| *name == suffix).map(|&(_, tens)| (0, tens));
    binary.or_else(decimal).or_else(|| Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)))
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourceList {
    pub cpu_millis: i64,
    pub memory_bytes: i64,
    pub gpus: i64,
}

impl ResourceList {
    /// One of so many equal parts.
    #[must_use]
    pub fn share(self, parts: usize) -> Self {
        let parts = i64::try_from(parts).unwrap_or(i64::MAX).max(1);
        Self { cpu_millis: self.cpu_millis / parts, memory_bytes: self.memory_bytes / parts, gpus: self.gpus / parts }
    }

    /// The requests of a pod spec's containers together.
    pub fn of_pod_spec(spec: &Value) -> Self {
        spec["containers"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|container| Self::of_container(&container["resources"]))
            .sum()
    }

    /// The requests in a container's `resources`. A limit stands in for a missing request.
    pub fn of_container(resources: &Value) -> Self {
        let entries = |key: &str| resources[key].as_object().into_iter().flatten();
        let unrequested = entries("limits").filter(|(name, _)| resources["requests"].get(name).is_none());
        let held = entries("requests").chain(unrequested).map(|(name, amount)| {
            let amount = Quantity::from_value(amount).unwrap_or_default();
            match name.as_str() {
                "cpu" => Self { cpu_millis: amount.millis(), ..Self::default() },
                "memory" => Self { memory_bytes: amount.units(), ..Self::default() },
                name if name.ends_with("/gpu") || name.starts_with("gpu.intel.com/") => {
                    Self { gpus: amount.units(), ..Self::default() }
                }
                _ => Self::default(),
            }
        });
        held.sum()
    }

    /// The larger of each resource.
    #[must_use]
    pub fn max(self, other: Self) -> Self {
        self.combine(other, i64::max)
    }

    fn combine(self, other: Self, with: impl Fn(i64, i64) -> i64) -> Self {
        Self {
            cpu_millis: with(self.cpu_millis, other.cpu_millis),
            memory_bytes: with(self.memory_bytes, other.memory_bytes),
            gpus: with(self.gpus, other.gpus),
        }
    }
}

impl Add for ResourceList {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, i64::saturating_add)
    }
}

impl Sub for ResourceList {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, i64::saturating_sub)
    }
}

impl Mul<usize> for ResourceList {
    type Output = Self;

    fn mul(self, times: usize) -> Self {
        let times = i64::try_from(times).unwrap_or(i64::MAX);
        self.combine(self, |amount, _| amount.saturating_mul(times))
    }
}

impl Sum for ResourceList {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}
