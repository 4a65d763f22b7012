//! Kinds of API object.

/// A kind, identified by group and name. Versions never take part in a comparison.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Kind {
    /// Empty for the core group.
    pub group: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
    pub short_names: &'static [&'static str],
    /// The versions that can be read, the preferred one first.
    pub versions: &'static [&'static str],
    pub namespaced: bool,
}

impl Kind {
    /// A namespaced kind without short names.
    pub const fn new(
        group: &'static str,
        name: &'static str,
        plural: &'static str,
        versions: &'static [&'static str],
    ) -> Self {
        Self { group, name, plural, short_names: &[], versions, namespaced: true }
    }

    pub const fn short(mut self, names: &'static [&'static str]) -> Self {
        self.short_names = names;
        self
    }

    pub const fn cluster_scoped(mut self) -> Self {
        self.namespaced = false;
        self
    }

    /// Whether an `apiVersion` and `kind` name this kind.
    pub fn matches(&self, api_version: &str, kind: &str) -> bool {
        self.name == kind && group_of(api_version) == Some(self.group)
    }

    /// The `apiVersion` of this kind at `version`.
    pub fn api_version(&self, version: &str) -> String {
        if self.group.is_empty() { version.to_owned() } else { format!("{}/{version}", self.group) }
    }

    /// `plural.group`, as RBAC messages and kubectl name it.
    pub fn resource(&self) -> String {
        if self.group.is_empty() { self.plural.to_owned() } else { format!("{}.{}", self.plural, self.group) }
    }
}

/// The group in an `apiVersion`, or nothing if that does not parse.
pub(super) fn group_of(api_version: &str) -> Option<&str> {
    match api_version.split_once('/') {
        None => Some(""),
        Some((group, version)) => (!version.contains('/')).then_some(group),
    }
}

pub const POD: Kind = Kind::new("", "Pod", "pods", &["v1"]).short(&["po"]);
pub const CLAIM: Kind = Kind::new("", "PersistentVolumeClaim", "persistentvolumeclaims", &["v1"]).short(&["pvc"]);
pub const CONFIG_MAP: Kind = Kind::new("", "ConfigMap", "configmaps", &["v1"]).short(&["cm"]);
pub const SERVICE: Kind = Kind::new("", "Service", "services", &["v1"]).short(&["svc"]);
pub const EVENT: Kind = Kind::new("", "Event", "events", &["v1"]);
pub const CONTROLLER_REVISION: Kind = Kind::new("apps", "ControllerRevision", "controllerrevisions", &["v1"]);

/// Enough of a kind's schema to catch a misspelt field without a cluster.
///
/// Paths are dotted, with `*` for every item of a list: `spec.roles.*.rolloutStrategy`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Shape {
    /// Every key that the map at a path may hold. Maps that are not listed are not checked.
    pub keys: &'static [(&'static str, &'static [&'static str])],
    /// Where pod templates sit.
    pub pod_templates: &'static [&'static str],
    /// Whether `kubectl apply` merges lists by key, as it does for built-in kinds only.
    pub strategic_merge: bool,
}
