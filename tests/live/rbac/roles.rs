//! Runs commands with the Roles of `examples/rbac`, and keeps account of the grants that they use.

use std::collections::{BTreeMap, BTreeSet};

use kubectl_instance::model::value::{items, text};
use serde_json::{Value, json};

use crate::harness::{Lab, Proxy, Seen, User};
use crate::support::{Output, Recording};

/// A verb, an API group and a resource.
type Grant = [String; 3];

pub struct Roles {
    pub lab: Lab,
    pub proxy: Proxy,
    /// By the last word of their names.
    roles: BTreeMap<String, Value>,
    unused: BTreeMap<String, BTreeSet<Grant>>,
}

impl Roles {
    pub fn of(system: &str) -> Option<Self> {
        let lab = Lab::start()?;
        let file = format!("{}/examples/rbac/{system}.yaml", env!("CARGO_MANIFEST_DIR"));
        lab.kubectl(&["apply", "--dry-run=server", "-f", &file]).expect_code(0);
        let documents: Vec<Value> = serde_saphyr::from_multiple(&std::fs::read_to_string(file).unwrap()).unwrap();
        let name = |role: &Value| text(&role["metadata"]["name"]).replace(&format!("instance-{system}-"), "");
        let roles: BTreeMap<_, _> = documents.into_iter().map(|role| (name(&role), role)).collect();
        let unused = roles.iter().map(|(name, role)| (name.clone(), grants(role).collect())).collect();
        Some(Self { proxy: lab.proxy(), lab, roles, unused })
    }

    /// Goes on in a new namespace that holds a recording's snapshot.
    pub fn replay(&mut self, recording: &str, file: &str) {
        self.lab = Lab::start().unwrap();
        self.lab.replay(&Recording::open(recording).dump(file));
        self.proxy = self.lab.proxy();
    }

    /// Has `read`, `catalog` if there is one, and the Roles named in `more`.
    pub fn user(&self, more: &str) -> User {
        self.proxy
            .serving(&self.lab.user_with_roles(&self.chosen(more).map(|(_, role)| role.clone()).collect::<Vec<_>>()))
    }

    /// The same, but for one verb on one resource.
    pub fn user_without(&self, more: &str, verb: &str, resource: &str) -> User {
        self.user_lacking(more, |grant| [&grant[0], &grant[2]] == [verb, resource])
    }

    pub fn user_lacking(&self, more: &str, lacks: impl Fn(&Grant) -> bool) -> User {
        let kept = self.chosen(more).flat_map(|(_, role)| grants(role)).filter(|grant| !lacks(grant));
        let rule =
            |[verb, group, resource]: Grant| json!({"verbs": [verb], "apiGroups": [group], "resources": [resource]});
        self.proxy.serving(&self.lab.user(&kept.map(rule).collect()))
    }

    /// The command must succeed, with nothing forbidden.
    #[track_caller]
    pub fn run(&mut self, more: &str, command: &str) -> Output {
        self.using(more, |user, _| user.run(&command.split(' ').collect::<Vec<_>>())).expect_code(0)
    }

    #[track_caller]
    pub fn using<T>(&mut self, more: &str, work: impl FnOnce(&User, &Self) -> T) -> T {
        let before = self.proxy.log().len();
        let result = work(&self.user(more), self);
        let requests = self.proxy.log().split_off(before);
        // Autoscalers and the catalog are read again before a verdict, and need no watch.
        let is_aside = |url: &str| url.contains("scale") || !url.contains("/namespaces/");
        let is_diagnosis = |url: &str| url.contains("/events") && !more.contains("diagnose");
        // `checks.yaml` has the rights for these.
        let checks = ["/resourcequotas", "/limitranges", "/poddisruptionbudgets", "/nodes", "/pods?dryRun"];
        let is_optional = |url: &str| is_diagnosis(url) || checks.iter().any(|part| url.contains(part));
        let matters = |request: &&Seen| !(request.is_watch() && is_aside(&request.url) || is_optional(&request.url));
        let forbidden: Vec<_> = requests.iter().filter(matters).filter(|request| request.status == Some(403)).collect();
        assert!(forbidden.is_empty(), "{forbidden:#?}");
        self.note(more, &requests);
        result
    }

    /// `get` with no target also tries the kinds of other systems, which are forbidden.
    pub fn list(&mut self, words: &[&str]) {
        self.user("").run(words).expect_code(0);
        self.note("", &self.proxy.log());
    }

    #[track_caller]
    pub fn assert_every_grant_was_used(mut self) {
        // Every system has the same, and only the StatefulSet's controller runs here to make a rollout fail.
        self.unused.remove("diagnose");
        self.unused.retain(|_, grants| !grants.is_empty());
        assert!(self.unused.is_empty(), "{:?}", self.unused);
    }

    fn note(&mut self, more: &str, requests: &[Seen]) {
        let chosen: Vec<_> = self.chosen(more).map(|(name, _)| name.clone()).collect();
        for grant in requests.iter().filter_map(needed) {
            // A command that waits watches all that it has read.
            if grant[0] == "get" || grant[0] == "list" {
                self.unused.get_mut("watch").unwrap().retain(|watch| watch[1..] != grant[1..]);
            }
            for name in &chosen {
                self.unused.get_mut(name).unwrap().remove(&grant);
            }
        }
    }

    fn chosen(&self, more: &str) -> impl Iterator<Item = (&String, &Value)> {
        let names: Vec<_> = more.split(' ').chain(["read", "catalog"]).collect();
        self.roles.iter().filter(move |(name, _)| names.contains(&name.as_str()))
    }
}

fn grants(role: &Value) -> impl Iterator<Item = Grant> {
    items(&role["rules"]).iter().flat_map(|rule| {
        let of_verb = move |verb| {
            let grant = move |resource| [verb, &rule["apiGroups"][0], resource].map(|word| text(word).to_owned());
            items(&rule["resources"]).iter().map(grant)
        };
        items(&rule["verbs"]).iter().flat_map(of_verb)
    })
}

/// Nothing for discovery.
fn needed(request: &Seen) -> Option<Grant> {
    let path: Vec<&str> = request.url.split('?').next()?.split('/').skip(1).collect();
    let (group, rest) = match &path[..] {
        ["api", _, rest @ ..] => ("", rest),
        ["apis", group, _, rest @ ..] => (*group, rest),
        _ => return None,
    };
    let (resource, name) = if rest.first() == Some(&"namespaces") { rest.get(2..)? } else { rest }.split_first()?;
    let verb = match request.method.as_str() {
        "GET" if request.is_watch() => "watch",
        "GET" if name.is_empty() => "list",
        "POST" => "create",
        method => method,
    };
    Some([verb, group, resource].map(str::to_lowercase))
}
