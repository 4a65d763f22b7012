//! Members by ordinal.

use std::ops::RangeInclusive;

/// In ascending order.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Ordinals(Vec<usize>);

impl Ordinals {
    /// The first `count` ordinals from `start` that are not reserved.
    pub fn new(start: usize, count: usize, mut reserved: Vec<RangeInclusive<usize>>) -> Self {
        reserved.sort_by_key(|range| *range.start());
        let (mut wanted, mut next) = (Vec::with_capacity(count), start);
        for range in reserved {
            wanted.extend((next..*range.start()).take(count - wanted.len()));
            next = next.max(range.end().saturating_add(1));
        }
        wanted.extend((next..usize::MAX).take(count - wanted.len()));
        Self(wanted)
    }

    pub fn contains(&self, ordinal: usize) -> bool {
        self.0.binary_search(&ordinal).is_ok()
    }

    pub fn as_slice(&self) -> &[usize] {
        &self.0
    }
}

/// The number in a name of the form `<set>-<digits>`.
pub fn ordinal_in(name: &str, set: &str) -> Option<usize> {
    let digits = name.strip_prefix(set)?.strip_prefix('-')?;
    digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reserved_ranges_may_overlap_and_be_huge() {
        let wanted = Ordinals::new(2, 4, vec![4..=2_000_000_000, 0..=2, 5..=6]);
        assert_eq!(wanted.as_slice(), [3, 2_000_000_001, 2_000_000_002, 2_000_000_003]);
    }

    #[test]
    fn only_digits_after_the_sets_name_are_an_ordinal() {
        let found = ["web-10", "web-a-1", "web-+1", "web-", "webs-1"].map(|name| ordinal_in(name, "web"));
        assert_eq!(found, [Some(10), None, None, None, None]);
    }
}
