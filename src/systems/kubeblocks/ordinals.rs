//! Lists of ordinals, which stay ranges since one may span billions.

use serde::Deserialize;

/// The union of `discrete` and `ranges`. An empty one means "unlisted".
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "Written")]
pub struct Ordinals {
    /// Inclusive, ascending and disjoint.
    spans: Vec<(i32, i32)>,
    pub has_reversed_range: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Written {
    discrete: Vec<i32>,
    ranges: Vec<Range>,
}

#[derive(Deserialize)]
struct Range {
    start: i32,
    end: i32,
}

impl From<Written> for Ordinals {
    fn from(written: Written) -> Self {
        let (ranges, reversed): (Vec<_>, Vec<_>) = written.ranges.iter().partition(|range| range.start <= range.end);
        let singles = written.discrete.iter().map(|&ordinal| (ordinal, ordinal));
        let spans = merge(ranges.iter().map(|range| (range.start, range.end)).chain(singles).collect());
        Self { spans, has_reversed_range: !reversed.is_empty() }
    }
}

impl Ordinals {
    pub fn union<'a>(lists: impl IntoIterator<Item = &'a Self>) -> Self {
        let spans = merge(lists.into_iter().flat_map(|list| list.spans.iter().copied()).collect());
        Self { spans, has_reversed_range: false }
    }

    pub fn is_listed(&self) -> bool {
        !self.spans.is_empty()
    }

    pub fn count(&self) -> u64 {
        self.spans.iter().map(|(start, end)| u64::from(end.abs_diff(*start)) + 1).sum()
    }

    pub fn contains(&self, ordinal: i32) -> bool {
        let position = self.spans.partition_point(|&(_, end)| end < ordinal);
        self.spans.get(position).is_some_and(|&(start, _)| start <= ordinal)
    }

    /// In ascending order.
    pub fn iter(&self) -> impl Iterator<Item = i32> + '_ {
        self.spans.iter().flat_map(|&(start, end)| start..=end)
    }

    /// The ordinals from 0 that are not in the list, in ascending order.
    pub fn gaps(&self) -> impl Iterator<Item = i32> + '_ {
        let starts = std::iter::once(0).chain(self.spans.iter().map(|(_, end)| end.saturating_add(1)));
        let ends = self.spans.iter().map(|&(start, _)| start).chain([i32::MAX]);
        starts.zip(ends).flat_map(|(start, end)| start.max(0)..end)
    }
}

fn merge(mut spans: Vec<(i32, i32)>) -> Vec<(i32, i32)> {
    spans.sort_unstable();
    spans.dedup_by(|next, kept| {
        let overlaps = next.0 <= kept.1;
        if overlaps {
            kept.1 = kept.1.max(next.1);
        }
        overlaps
    });
    spans
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn overlapping_ranges_count_once_and_a_reversed_one_adds_nothing() {
        let ranges = json!([{"start": 2, "end": 4}, {"start": 3, "end": 5}, {"start": 9, "end": 8}]);
        let ordinals: Ordinals = serde_json::from_value(json!({"discrete": [7, 2], "ranges": ranges})).unwrap();
        assert_eq!(ordinals.iter().collect::<Vec<_>>(), [2, 3, 4, 5, 7]);
        assert_eq!(ordinals.gaps().take(4).collect::<Vec<_>>(), [0, 1, 6, 8]);
        assert!(ordinals.has_reversed_range && ordinals.contains(5) && !ordinals.contains(6));
    }

    #[test]
    fn the_widest_range_is_never_spelt_out() {
        let ordinals: Ordinals = serde_json::from_value(json!({"ranges": [{"start": 1, "end": i32::MAX}]})).unwrap();
        assert_eq!(ordinals.count(), 2_147_483_647);
        assert_eq!(ordinals.gaps().collect::<Vec<_>>(), [0]);
    }
}
