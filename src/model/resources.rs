//! Quantities, and what pods request of a node.

use std::collections::BTreeMap;
use std::ops::{Add, AddAssign, Sub, SubAssign};

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::value::items;

/// A quantity in billionths, the API server's own precision: `0.5` equals `500m`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Quantity(i128);

impl Quantity {
    pub const ONE: Self = Self(1_000_000_000);

    pub fn is_positive(self) -> bool {
        self.0 > 0
    }

    /// As an amount of this resource is usually spelt: bytes in powers of two, if they come out even.
    pub fn of(self, resource: &str) -> String {
        let is_bytes = ["memory", "storage"].iter().any(|it| resource.ends_with(it)) || resource.contains("hugepages-");
        match self.0 % Self::ONE.0 {
            0 if !is_bytes => (self.0 / Self::ONE.0).to_string(),
            _ if is_bytes && self.0 % (Self::ONE.0 << 20) == 0 => self.spelt_like("Mi"),
            _ => [self.spelt_like(""), self.spelt_like("Ki")].into_iter().min_by_key(String::len).unwrap_or_default(),
        }
    }

    fn in_thousandths(self) -> Self {
        Self(self.0.saturating_add(999_999 * self.0.signum()) / 1_000_000 * 1_000_000)
    }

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

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// Amounts by Kubernetes' name of the resource.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ResourceList(BTreeMap<String, Quantity>);

/// The fields of a pod spec that decide what it holds.
#[derive(Default)]
pub struct PodResources<'a> {
    /// The `resources` of each.
    pub containers: Vec<&'a Value>,
    /// The same, with whether it is a sidecar.
    pub init_containers: Vec<(&'a Value, bool)>,
    pub pod_level: Option<&'a Value>,
    pub overhead: Option<&'a Value>,
}

impl<'a> PodResources<'a> {
    pub fn of(spec: &'a Value) -> Self {
        let init = |container: &'a Value| (&container["resources"], container["restartPolicy"] == "Always");
        Self {
            containers: items(&spec["containers"]).iter().map(|container| &container["resources"]).collect(),
            init_containers: items(&spec["initContainers"]).iter().map(init).collect(),
            pod_level: spec.get("resources"),
            overhead: spec.get("overhead"),
        }
    }

    /// As the scheduler and a quota count them. A limit stands in for a missing request.
    pub fn requests(&self) -> ResourceList {
        let read = |resources: &Value| ResourceList::read(&resources["requests"]).or(&resources["limits"]);
        let mut all = self.of_containers(read);
        if let Some(own) = self.pod_level {
            all = all.or(&own["limits"]);
            all.0.extend(ResourceList::read(&own["requests"]).0);
        }
        all += &self.overhead.map(ResourceList::read).unwrap_or_default();
        all
    }

    /// Overhead adds only to what is limited.
    pub fn limits(&self) -> ResourceList {
        let mut all = self.of_containers(|resources| ResourceList::read(&resources["limits"]));
        all.0.extend(self.pod_level.map(|own| ResourceList::read(&own["limits"]).0).unwrap_or_default());
        let mut overhead = self.overhead.map(ResourceList::read).unwrap_or_default();
        overhead.0.retain(|name, _| all.get(name).is_positive());
        all += &overhead;
        all
    }

    /// An init container runs beside the sidecars before it, and the containers beside all of them.
    fn of_containers(&self, read: impl Fn(&Value) -> ResourceList) -> ResourceList {
        let (mut running, mut most) = (ResourceList::new(), ResourceList::new());
        for &(resources, is_sidecar) in &self.init_containers {
            let mut at_once = read(resources);
            at_once += &running;
            most.raise_to(&at_once);
            if is_sidecar {
                running = at_once;
            }
        }
        self.containers.iter().for_each(|resources| running += &read(resources));
        running.raise_to(&most);
        running
    }
}

impl ResourceList {
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// A map such as a container's `requests`, rounded up to thousandths as the API server stores it.
    pub fn read(list: &Value) -> Self {
        Self::new().or(list)
    }

    pub fn requests(pod_spec: &Value) -> Self {
        PodResources::of(pod_spec).requests()
    }

    /// Takes from `list` the resources that this one does not name.
    #[must_use]
    pub fn or(mut self, list: &Value) -> Self {
        for (name, amount) in list.as_object().into_iter().flatten() {
            if let Some(amount) = Quantity::from_value(amount).filter(|_| !self.has(name)) {
                self.0.insert(name.clone(), amount.in_thousandths());
            }
        }
        self
    }

    pub fn get(&self, name: &str) -> Quantity {
        self.0.get(name).copied().unwrap_or_default()
    }

    /// Whether it names the resource, if only with zero.
    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Quantity)> {
        self.0.iter().map(|(name, amount)| (name.as_str(), *amount))
    }

    pub fn positive(&self) -> impl Iterator<Item = (&str, Quantity)> {
        self.iter().filter(|(_, amount)| amount.is_positive())
    }

    pub fn put(&mut self, name: &str, amount: Quantity) {
        match self.0.get_mut(name) {
            Some(known) => *known = amount,
            None => drop(self.0.insert(name.to_owned(), amount)),
        }
    }

    pub fn add(&mut self, name: &str, amount: Quantity) {
        self.put(name, self.get(name) + amount);
    }

    /// Keeps the larger of each resource.
    pub fn raise_to(&mut self, other: &Self) {
        other.iter().for_each(|(name, amount)| self.put(name, self.get(name).max(amount)));
    }

    #[must_use]
    pub fn times(mut self, count: usize) -> Self {
        self.0.values_mut().for_each(|amount| amount.0 = amount.0.saturating_mul(count as i128));
        self
    }

    /// One of so many equal parts.
    #[must_use]
    pub fn share(&self, parts: usize) -> Self {
        self.iter().map(|(name, amount)| (name, Quantity(amount.0 / parts.max(1) as i128))).collect()
    }

    pub fn totals(&self) -> Totals {
        let gpus = self.iter().filter(|(name, _)| is_gpu(name)).fold(Quantity(0), |sum, (_, amount)| sum + amount);
        Totals { cpu_millis: self.get("cpu").millis(), memory_bytes: self.get("memory").units(), gpus: gpus.units() }
    }
}

/// Whether a resource counts whole GPUs.
pub fn is_gpu(resource: &str) -> bool {
    resource.ends_with("/gpu") || resource.starts_with("gpu.intel.com/")
}

impl AddAssign<&Self> for ResourceList {
    fn add_assign(&mut self, other: &Self) {
        other.iter().for_each(|(name, amount)| self.add(name, amount));
    }
}

impl SubAssign<&Self> for ResourceList {
    fn sub_assign(&mut self, other: &Self) {
        other.iter().for_each(|(name, amount)| self.put(name, self.get(name) - amount));
    }
}

impl<N: Into<String>> FromIterator<(N, Quantity)> for ResourceList {
    fn from_iter<I: IntoIterator<Item = (N, Quantity)>>(amounts: I) -> Self {
        Self(amounts.into_iter().map(|(name, amount)| (name.into(), amount)).collect())
    }
}

impl Serialize for ResourceList {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter().map(|(name, amount)| (name, amount.of(name))))
    }
}

/// The three resources that have a column in a plan.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub cpu_millis: i64,
    pub memory_bytes: i64,
    pub gpus: i64,
}
