//! One test's namespace.

use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};

use kubectl_instance::model::value::{items, text};
use serde_json::{Value, json};

use super::api::Api;
use super::kinds::Resource;
use super::plane::Plane;
use super::{Kubelet, Proxy, SpareServer, User, replay, wait_for, wait_until};
use crate::support::{Dump, merged};

/// A new namespace with a kubelet. It stands for its administrator too: `lab.run(&["get"])`.
///
/// Kinds are named `StatefulSet`, or `InstanceSet.workloads.kubeblocks.io` where two groups have one.
pub struct Lab {
    pub namespace: String,
    pub kubelet: Kubelet,
    pub api: Api,
    admin: User,
    plane: &'static Plane,
}

impl Lab {
    pub fn start() -> Option<Self> {
        let plane = Plane::shared()?;
        let namespace = unique("test");
        let mut config = plane.admin_kubeconfig();
        config["contexts"][0]["context"]["namespace"] = json!(namespace);
        let api = Api::new(&config);
        api.call("POST", "/api/v1/namespaces", &json!({"metadata": {"name": namespace}}));
        let kubelet = Kubelet::start(&api, &namespace);
        Some(Self { namespace, kubelet, api, admin: User::new(plane, config), plane })
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.api.call("POST", &Resource::of(object).collection(&self.namespace), object)
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        self.api.call("GET", &self.path(kind, name), &Value::Null)
    }

    #[track_caller]
    pub fn find(&self, kind: &str, name: &str) -> Option<Value> {
        self.api.get(&self.path(kind, name)).inspect_err(|refusal| assert_eq!(refusal["code"], 404)).ok()
    }

    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        self.api.list(&Resource::named(kind).collection(&self.namespace))
    }

    /// A merge patch. `name` may end in `/status`.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: &Value) -> Value {
        self.api.call("PATCH", &self.path(kind, name), patch)
    }

    /// Writes a status for the generation of `object`, unless it has that, or has gone meanwhile.
    pub fn report(&self, kind: &str, object: &Value, status: &Value) {
        let status = merged(status, &json!({"observedGeneration": object["metadata"]["generation"]}));
        if merged(&object["status"], &status) != object["status"] {
            let path = self.path(kind, &format!("{}/status", text(&object["metadata"]["name"])));
            drop(self.api.try_call("PATCH", &path, &json!({"status": status})));
        }
    }

    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        self.api.call("DELETE", &self.path(kind, name), &Value::Null);
    }

    /// Creates a StatefulSet and waits until it is ready.
    #[track_caller]
    pub fn deploy(&self, set: &Value) -> Value {
        self.create(set);
        self.wait_until_rolled_out(text(&set["metadata"]["name"]))
    }

    /// Until the StatefulSet's own status has every pod updated and ready.
    #[track_caller]
    pub fn wait_until_rolled_out(&self, name: &str) -> Value {
        let is_done = |set: &Value| {
            let (status, wanted) = (&set["status"], &set["spec"]["replicas"]);
            let counts = ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"];
            status["observedGeneration"] == set["metadata"]["generation"]
                && counts.iter().all(|count| *wanted == status[count].as_u64().unwrap_or_default())
        };
        wait_for(&format!("the rollout of {name}"), || Some(self.get("StatefulSet", name)).filter(is_done))
    }

    /// Makes the namespace match a recorded snapshot, over what an earlier call left. The kubelet stops.
    pub fn replay(&self, snapshot: &Dump) {
        self.kubelet.stop();
        replay::load(&self.api, &self.namespace, snapshot);
    }

    /// A service account that has only these RBAC rules, in this namespace.
    pub fn user(&self, rules: &Value) -> User {
        let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "rules": rules});
        self.user_with_roles(&[role])
    }

    /// A service account that has only these Roles and ClusterRoles, which get names of their own.
    pub fn user_with_roles(&self, roles: &[Value]) -> User {
        let account = unique("user");
        self.create(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}}));
        roles.iter().for_each(|role| self.grant(&account, role));
        let path = self.path("ServiceAccount", &format!("{account}/token"));
        let issued = self.api.call("POST", &path, &json!({"spec": {}}));
        self.with_credentials(&json!({"token": issued["status"]["token"]}))
    }

    /// A fault proxy that leads to the API server. It stands for the administrator behind it.
    pub fn proxy(&self) -> Proxy {
        Proxy::start(&self.admin)
    }

    pub fn spare_server(&self) -> SpareServer {
        SpareServer::new(self.plane)
    }

    pub fn id_token(&self) -> &str {
        &self.plane.id_token
    }

    /// The files of the administrator's client certificate and its key.
    pub fn certificate_and_key(&self) -> [String; 2] {
        ["client.crt", "client.key"].map(|name| self.plane.folder.join(name).display().to_string())
    }

    fn grant(&self, account: &str, role: &Value) {
        let (name, kind) = (unique("role"), text(&role["kind"]));
        self.create(&merged(role, &json!({"metadata": {"name": name, "namespace": null}})));
        self.create(&json!({
            "apiVersion": role["apiVersion"],
            "kind": format!("{kind}Binding"),
            "metadata": {"name": name},
            "roleRef": {"kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": self.namespace, "name": account}],
        }));
        // The authorizer learns of roles through a watch.
        for rule in items(&role["rules"]) {
            let asked = json!({"namespace": self.namespace, "verb": rule["verbs"][0], "group": rule["apiGroups"][0],
                "resource": rule["resources"][0], "name": rule["resourceNames"][0]});
            let user = format!("system:serviceaccount:{}:{account}", self.namespace);
            let review = json!({"spec": {"user": user, "resourceAttributes": asked}});
            let ask = || self.api.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review);
            wait_until("a role to take effect", || ask()["status"]["allowed"] == true);
        }
    }

    #[track_caller]
    fn path(&self, kind: &str, name: &str) -> String {
        format!("{}/{name}", Resource::named(kind).collection(&self.namespace))
    }
}

impl Deref for Lab {
    type Target = User;

    fn deref(&self) -> &User {
        &self.admin
    }
}

/// Its pods have the label `app: NAME` and one container `app`, with the image `app:1`.
pub fn stateful_set(name: &str, replicas: usize) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": name},
        "spec": {
            "replicas": replicas,
            "serviceName": name,
            "selector": {"matchLabels": {"app": name}},
            "template": {
                "metadata": {"labels": {"app": name}},
                "spec": {"containers": [{"name": "app", "image": "app:1"}]},
            },
        },
    })
}

/// With the same pods as [`stateful_set`].
pub fn deployment(name: &str, replicas: usize) -> Value {
    merged(&stateful_set(name, replicas), &json!({"kind": "Deployment", "spec": {"serviceName": null}}))
}

fn unique(prefix: &str) -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    format!("{prefix}-{}", COUNT.fetch_add(1, Ordering::Relaxed))
}
