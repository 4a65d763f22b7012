//! Reads and watches, against the real API server.

use kubectl_instance::cluster::{Cache, Cluster, ConnectionFlags};
use kubectl_instance::model::{CONFIG_MAP, Kind, Query, Selector};
use serde_json::{Value, json};

use crate::harness::{Fault, Lab, Seen, User, block_on, wait_for};

pub fn connect(user: &User) -> Cluster {
    let flags = ConnectionFlags { kubeconfig: Some((*user.kubeconfig).into()), ..ConnectionFlags::default() };
    block_on(Cluster::connect(&flags, true)).unwrap()
}

fn config_map(name: &str, labels: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": labels}})
}

fn mirror_of(user: &User, queries: &[Query]) -> Cache {
    let mut mirror = Cache::new(&connect(user));
    assert!(block_on(mirror.load(queries)).unwrap());
    mirror
}

fn labelled(lab: &Lab, key: &str) -> Query {
    Query::labelled(CONFIG_MAP, &lab.namespace, Selector::default().and_exists(key))
}

fn names(mirror: &Cache) -> Vec<&str> {
    mirror.snapshot().objects().map(|object| object.name()).collect()
}

fn follow_until(mirror: &mut Cache, holds: impl Fn(&Cache) -> bool) {
    block_on(async {
        while !holds(mirror) {
            mirror.changed().await.unwrap();
        }
    });
}

#[test]
fn a_covered_read_is_not_sent() {
    let Some(lab) = Lab::start() else { return };
    let proxy = lab.proxy();
    let narrow = [labelled(&lab, "a"), Query::named(CONFIG_MAP, &lab.namespace, "one").optional()];
    let mut mirror = mirror_of(&proxy, &[narrow[0].clone(), Query::all(CONFIG_MAP, &lab.namespace)]);
    assert!(!block_on(mirror.load(&narrow)).unwrap());
    assert_eq!(proxy.log().len(), 1);
}

#[test]
fn an_expired_page_starts_the_list_over() {
    let Some(lab) = Lab::start() else { return };
    for name in ["a", "b", "c"] {
        lab.create(&config_map(name, &json!({})));
    }
    let (proxy, api) = (lab.proxy(), lab.api.clone());
    let first = format!("/api/v1/namespaces/{}/configmaps/a", lab.namespace);
    proxy.inject(move |request| {
        if request.number != 2 {
            return Some(Fault::TinyPages);
        }
        api.call("DELETE", &first, &Value::Null);
        Some(Fault::Status(410))
    });
    assert_eq!(names(&mirror_of(&proxy, &[Query::all(CONFIG_MAP, &lab.namespace)])), ["b", "c"]);
    assert_eq!(proxy.count(|request| request.url.contains("continue=")), 2);
}

#[test]
fn an_object_stays_until_no_read_selects_it() {
    let Some(lab) = Lab::start() else { return };
    lab.create(&config_map("both", &json!({"a": "", "b": ""})));
    let mut mirror = mirror_of(&lab, &[labelled(&lab, "a"), labelled(&lab, "b")]);
    lab.patch("ConfigMap", "both", &json!({"metadata": {"labels": {"a": null}}}));
    lab.create(&config_map("later", &json!({"a": ""})));
    follow_until(&mut mirror, |mirror| names(mirror).contains(&"later"));
    assert_eq!(names(&mirror), ["both", "later"]);
    lab.patch("ConfigMap", "both", &json!({"metadata": {"labels": {"b": null}}}));
    follow_until(&mut mirror, |mirror| names(mirror) == ["later"]);
}

#[test]
fn what_happens_while_watches_are_down_is_not_missed() {
    for fault in [Fault::Status(503), Fault::Expire] {
        let Some(lab) = Lab::start() else { return };
        lab.create(&config_map("listed", &json!({"a": ""})));
        lab.create(&config_map("named", &json!({})));
        let proxy = lab.proxy();
        let mut mirror = mirror_of(&proxy, &[labelled(&lab, "a"), Query::named(CONFIG_MAP, &lab.namespace, "named")]);
        lab.create(&config_map("first", &json!({"a": ""})));
        follow_until(&mut mirror, |mirror| names(mirror).len() == 3);

        proxy.inject(move |request| request.is_watch().then_some(fault));
        proxy.cut_watches();
        follow_until(&mut mirror, Cache::is_stale);
        ["listed", "named"].into_iter().for_each(|name| lab.delete("ConfigMap", name));
        lab.create(&config_map("second", &json!({"a": ""})));
        proxy.inject(|_| None);
        follow_until(&mut mirror, |mirror| !mirror.is_stale() && names(mirror) == ["first", "second"]);
        if fault != Fault::Expire {
            assert_eq!(proxy.count(|request| request.url.contains("limit=")), 1, "a cut watch resumes");
        }
    }
}

#[test]
fn a_confirmation_keeps_the_watches_that_have_kept_up() {
    let Some(lab) = Lab::start() else { return };
    lab.create(&config_map("named", &json!({})));
    let proxy = lab.proxy();
    let mut mirror = mirror_of(&proxy, &[labelled(&lab, "a"), Query::named(CONFIG_MAP, &lab.namespace, "named")]);
    lab.create(&config_map("first", &json!({"a": ""})));
    follow_until(&mut mirror, |mirror| names(mirror).len() == 2);
    assert!(!block_on(mirror.confirm()).unwrap());
    assert_eq!(proxy.count(|request| request.url.contains("limit=")), 1);
    lab.delete("ConfigMap", "first");
    assert!(block_on(mirror.confirm()).unwrap());
    assert_eq!(names(&mirror), ["named"]);
}

#[test]
fn a_confirmation_shows_what_a_silent_watch_has_missed() {
    let Some(lab) = Lab::start() else { return };
    let proxy = lab.proxy();
    proxy.inject(|request| request.is_watch().then_some(Fault::Hang));
    for query in [labelled(&lab, "a"), Query::named(CONFIG_MAP, &lab.namespace, "one")] {
        let mut mirror = mirror_of(&proxy, &[query]);
        let mut confirmed = || {
            let has_changed = block_on(mirror.confirm()).unwrap();
            (has_changed, mirror.snapshot().objects().find_map(|it| it.label("a")).map(str::to_owned))
        };
        lab.create(&config_map("one", &json!({"a": "1"})));
        assert_eq!(confirmed(), (true, Some("1".to_owned())));
        assert_eq!(confirmed(), (false, Some("1".to_owned())));
        lab.patch("ConfigMap", "one", &json!({"metadata": {"labels": {"a": "2"}}}));
        assert_eq!(confirmed(), (true, Some("2".to_owned())));
        lab.delete("ConfigMap", "one");
        assert_eq!(confirmed(), (true, None));
    }
}

#[test]
fn rights_on_one_name_suffice_and_a_missing_verb_is_named() {
    let Some(lab) = Lab::start() else { return };
    let user = |verbs: &[&str]| {
        lab.user(&json!([{"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["one"], "verbs": verbs}]))
    };
    let queries = [Query::named(CONFIG_MAP, &lab.namespace, "one"), labelled(&lab, "a").optional()];
    let mut mirror = mirror_of(&user(&["get", "watch"]), &queries);
    assert!(mirror.snapshot().unreadable()[0].1.starts_with("cannot list configmaps"));
    lab.create(&config_map("one", &json!({})));
    follow_until(&mut mirror, |mirror| names(mirror) == ["one"]);

    let mut mirror = mirror_of(&user(&["get"]), &queries);
    let problem = wait_for("the watch to fail", || block_on(mirror.changed()).err());
    assert!(problem.message.starts_with("cannot watch configmaps/one"), "{problem}");
    assert_eq!(problem.hint.unwrap(), "ask for a Role with the verb watch on configmaps");
}

#[test]
fn a_kind_that_is_not_served_has_no_objects_even_for_a_user_without_rights() {
    let Some(lab) = Lab::start() else { return };
    let kind = Kind::new("absent.example.test", "Thing", "things", &["v2", "v1"]);
    for user in [&lab, &lab.user(&json!([]))] {
        let queries = [
            Query::named(kind, &lab.namespace, "one"),
            Query::labelled(kind, &lab.namespace, Selector::of([("a", "b")])),
        ];
        assert_eq!(names(&mirror_of(user, &queries)), [""; 0]);
    }
}

#[test]
fn versions_are_tried_in_turn_without_discovery() {
    let Some(lab) = Lab::start() else { return };
    let kind = |versions| Kind::new("data.fluid.io", "Dataset", "datasets", versions);
    lab.create(&json!({"apiVersion": "data.fluid.io/v1alpha1", "kind": "Dataset", "metadata": {"name": "one"}}));
    let proxy = lab.proxy();
    assert_eq!(names(&mirror_of(&proxy, &[Query::named(kind(&["v9", "v1alpha1"]), &lab.namespace, "one")])), ["one"]);
    assert_eq!(proxy.count(|request: &Seen| !request.url.ends_with("/datasets/one")), 0);
    assert_eq!(block_on(connect(&lab).served_versions(&kind(&["v9"]))).unwrap(), ["v1alpha1"]);
}

#[test]
fn any_user_can_read_a_schema() {
    let Some(lab) = Lab::start() else { return };
    let mirror = mirror_of(&lab.user(&json!([])), &[Query::schema(CONFIG_MAP)]);
    assert_eq!(mirror.snapshot().schema(&CONFIG_MAP).unwrap()["properties"]["immutable"]["type"], "boolean");
}
