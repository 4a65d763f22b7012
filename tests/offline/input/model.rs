//! Properties of quantities, amounts, selectors and differences.

use std::collections::BTreeMap;

use kubectl_instance::model::{IntOrString, Quantity, Rounding, Selector, diff};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::properties::values;
use crate::support::seeded;

/// A key, an operator and its values.
type Term = (String, &'static str, Vec<String>);

fn terms() -> impl Strategy<Value = Vec<Term>> {
    vec(("[ab]|x/y", select(&["In", "NotIn", "Exists", "DoesNotExist"][..]), vec("[12]?", 1..3)), 0..4)
}

fn holds((key, operator, values): &Term, labels: &BTreeMap<String, String>) -> bool {
    let is_listed = labels.get(key).is_some_and(|value| values.contains(value));
    match *operator {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => labels.contains_key(key),
        _ => !labels.contains_key(key),
    }
}

fn quantity(text: &str) -> Quantity {
    Quantity::parse(text).unwrap_or_else(|| panic!("{text} is a quantity"))
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_quantity_is_the_same_in_every_unit(millis in 0..1_i64 << 50) {
        let (whole, fraction) = (millis / 1000, millis % 1000);
        for text in [format!("{whole}.{fraction:03}"), format!("{millis}e-3"), format!("+{millis}000u"), format!("{millis}m")] {
            prop_assert_eq!(quantity(&text), quantity(&format!("{millis}000000n")));
            prop_assert_eq!(quantity(&text).millis(), millis);
            prop_assert_eq!(quantity(&text).units(), whole + i64::from(fraction > 0));
        }
        prop_assert_eq!(quantity(&format!("{whole}Ki")), quantity(&(whole * 1024).to_string()));
    }

    #[test]
    fn a_sign_mirrors_any_quantity(text in "[0-9]{0,45}\\.?[0-9]{0,45}([eE]-?[0-9]{0,12}|[EKMmn]i?|é)?") {
        let negative = Quantity::parse(&format!("-{text}"));
        prop_assert_eq!(Quantity::parse(&text).map(|size| -size.millis()), negative.map(Quantity::millis));
    }

    #[test]
    fn a_percentage_is_rounded_to_a_neighbour(percent in 0..500_usize, total in 0..100_000_usize) {
        let amount = IntOrString::from_value(&json!(format!("{percent}%"))).unwrap();
        let (down, up) = (amount.of(total, Rounding::Down), amount.of(total, Rounding::Up));
        prop_assert!(down * 100 <= percent * total && percent * total <= up * 100);
        prop_assert_eq!(up - down, usize::from(percent * total % 100 != 0));
    }

    #[test]
    fn an_amount_is_digits_and_a_percent_sign(text in "-?[0-9]{0,9}[% .]?%?") {
        let digits = text.strip_suffix('%').filter(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()));
        prop_assert_eq!(IntOrString::from_value(&json!(text)), digits.map(|digits| IntOrString::Percent(digits.parse().unwrap())));
    }

    #[test]
    fn a_selector_means_its_terms_and_survives_as_text(terms in terms(), labels in btree_map("[ab]|x/y", "[12]?", 0..3)) {
        let expressions: Vec<_> = terms.iter().map(|(key, operator, values)| json!({"key": key, "operator": operator, "values": values})).collect();
        let selector = Selector::from_value(&json!({"matchExpressions": expressions})).unwrap();
        prop_assert_eq!(selector.matches(&labels), terms.iter().all(|term| holds(term, &labels)));
        prop_assert_eq!(selector.to_string().parse(), Ok(selector));
    }

    #[test]
    fn whatever_parses_as_a_selector_survives_as_text(text in "([ab(),=! é]| in | notin ){0,8}") {
        if let Ok(selector) = text.parse::<Selector>() {
            prop_assert_eq!(selector.to_string().parse(), Ok(selector));
        }
    }

    #[test]
    fn a_difference_is_the_same_both_ways(old in values(), new in values()) {
        let paths = |from: &Value, to: &Value| {
            let mut paths: Vec<_> = diff::changes("spec", from, to).into_iter().map(|change| change.path).collect();
            paths.sort();
            paths
        };
        prop_assert_eq!(paths(&old, &new), paths(&new, &old));
        prop_assert!(diff::changes("spec", &old, &new).iter().all(|change| change.from != change.to));
    }

    #[test]
    fn a_changed_leaf_is_found_wherever_it_is(beside in values(), steps in vec(0..3, 0..5)) {
        let wrapped = |leaf: u8| steps.iter().fold(json!(leaf), |inner, step| match step {
            0 => json!({"k": inner, "beside": beside}),
            1 => json!([{"name": "a", "k": inner}, {"name": "b", "k": beside}]),
            _ => json!([{"k": inner}, {"k": beside}]),
        });
        let found: Vec<_> = diff::changes("", &wrapped(0), &wrapped(1)).into_iter().map(|change| json!([*change.from, *change.to])).collect();
        prop_assert_eq!(found, [json!([0, 1])]);
    }
}

#[test]
fn equal_quantities_are_no_change_but_equal_looking_text_is() {
    assert!(diff::same(&json!({"requests": {"cpu": 0.5}}), &json!({"requests": {"cpu": "500m"}})));
    assert!(!diff::same(&json!({"labels": {"cpu": "0.5"}}), &json!({"labels": {"cpu": "500m"}})));
}

#[test]
fn a_list_of_no_values_is_malformed() {
    assert_eq!(Selector::from_value(&json!({"matchExpressions": [{"key": "a", "operator": "NotIn"}]})), None);
}
