//! Resource quantities, compared exactly.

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
