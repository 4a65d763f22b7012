//! Starts etcd, the API server and the controller manager.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::api::Api;
use super::kinds::Resource;
use super::process::Tether;
use super::programs::{Programs, announce};
use super::{User, wait_until};

pub struct Plane {
    pub programs: Programs,
    pub folder: PathBuf,
    pub token: String,
    /// Stands for the administrator too, but has the form of an OIDC token that expires in 2100.
    pub id_token: String,
    port: u16,
    etcd: String,
    tethers: Vec<Tether>,
}

impl Plane {
    /// Nothing, said aloud, on a machine without the programs.
    pub fn shared() -> Option<&'static Self> {
        static PLANE: LazyLock<Result<Plane, String>> = LazyLock::new(|| Programs::find().map(Plane::start));
        let skip = |why: &&String| {
            assert!(std::env::var("CI").as_deref() != Ok("true"), "CI must run the live tests: {why}");
            announce(&format!("SKIPPED {}: {why}", std::thread::current().name().unwrap_or("a live test")));
        };
        PLANE.as_ref().inspect_err(skip).ok()
    }

    pub fn admin_kubeconfig(&self) -> Value {
        self.kubeconfig(self.port)
    }

    fn start(programs: Programs) -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap().keep();
        let token = format!("{:016x}{:016x}", random(), random());
        let id_token = format!("e30.eyJleHAiOjQxMDI0NDQ4MDB9.{token}");
        let tokens = [&token, &id_token].map(|token| format!("{token},admin,admin,system:masters\n"));
        fs::write(folder.join("tokens.csv"), tokens.concat()).unwrap();
        let (tethers, etcd) = (vec![Tether::remove(&folder)], format!("http://127.0.0.1:{}", free_port()));
        let mut plane = Self { programs, folder, token, id_token, port: free_port(), etcd, tethers };
        plane.make_client_certificate();
        plane.tethers.push(plane.start_etcd());
        plane.tethers.push(plane.start_api_server(plane.port));
        define_custom_kinds(&Api::new(&plane.admin_kubeconfig()));
        plane.tethers.push(plane.start_controller_manager());
        plane
    }

    /// For the administrator. It is its own authority.
    fn make_client_certificate(&self) {
        let flags = "req -x509 -newkey rsa:2048 -nodes -keyout client.key -out client.crt \
                     -subj /O=system:masters/CN=admin -addext extendedKeyUsage=clientAuth";
        let mut openssl = Command::new(&self.programs.openssl);
        let output = openssl.args(flags.split_whitespace()).current_dir(&self.folder).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    fn start_etcd(&self) -> Tether {
        let (clients, peers) = (&self.etcd, format!("http://127.0.0.1:{}", free_port()));
        let flags = format!(
            "--data-dir=DIR/etcd --unsafe-no-fsync --listen-client-urls={clients} --advertise-client-urls={clients} \
             --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"
        );
        self.serve(&self.programs.etcd, &flags, "etcd")
    }

    /// The key that the server makes for TLS also signs service account tokens.
    fn start_api_server(&self, port: u16) -> Tether {
        let flags = format!(
            "--etcd-servers={} --cert-dir=DIR --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
             --secure-port={port} --endpoint-reconciler-type=none --service-cluster-ip-range=198.18.0.0/16 \
             --token-auth-file=DIR/tokens.csv --client-ca-file=DIR/client.crt --authorization-mode=RBAC --allow-privileged \
             --service-account-issuer=https://127.0.0.1 --service-account-key-file=DIR/apiserver.key \
             --service-account-signing-key-file=DIR/apiserver.key \
             --disable-admission-plugins=ServiceAccount,PersistentVolumeClaimResize,TaintNodesByCondition",
            self.etcd
        );
        let name = format!("api-server-{port}");
        let server = self.serve(&self.programs.api_server, &flags, &name);
        let _log = ShownOnPanic(self.folder.join(format!("{name}.log")));
        wait_until("the API server to listen", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        let api = Api::new(&self.kubeconfig(port));
        wait_until("the API server to be ready", || api.get("/readyz").is_ok());
        server
    }

    fn start_controller_manager(&self) -> Tether {
        fs::write(self.folder.join("kubeconfig"), self.admin_kubeconfig().to_string()).unwrap();
        let flags = "--kubeconfig=DIR/kubeconfig --leader-elect=false --secure-port=0 --kube-api-qps=500 \
                     --kube-api-burst=1000 --controllers=garbagecollector,statefulset,deployment,replicaset,pvc-protection";
        self.serve(&self.programs.controller_manager, flags, "controller-manager")
    }

    fn serve(&self, program: &Path, flags: &str, name: &str) -> Tether {
        let folder = self.folder.to_str().unwrap();
        let args: Vec<String> = flags.split_whitespace().map(|flag| flag.replace("DIR", folder)).collect();
        Tether::serve(program, &args, &self.folder.join(format!("{name}.log")))
    }

    fn kubeconfig(&self, port: u16) -> Value {
        let authority = self.folder.join("apiserver.crt");
        let cluster = json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority": authority});
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": {"token": self.token}}],
        })
    }
}

/// A second API server on the same etcd, which one test can stop without harm to the others.
pub struct SpareServer {
    plane: &'static Plane,
    port: u16,
    process: Option<Tether>,
}

impl SpareServer {
    pub(super) fn new(plane: &'static Plane) -> Self {
        let mut server = Self { plane, port: free_port(), process: None };
        server.start();
        server
    }

    pub fn serving(&self, user: &User) -> User {
        user.with_cluster(&json!({"server": format!("https://127.0.0.1:{}", self.port)}))
    }

    pub fn stop(&mut self) {
        self.process = None;
    }

    pub fn start(&mut self) {
        self.process = Some(self.plane.start_api_server(self.port));
    }
}

struct ShownOnPanic(PathBuf);

impl Drop for ShownOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", fs::read_to_string(&self.0).unwrap_or_default());
        }
    }
}

fn define_custom_kinds(api: &Api) {
    for resource in Resource::custom() {
        api.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &resource.definition());
    }
    for resource in Resource::custom() {
        wait_until("a custom kind to be served", || api.get(&resource.collection("default")).is_ok());
    }
}

/// Below the range of outgoing connections, one of which could take it before its server starts.
fn free_port() -> u16 {
    let mut candidates = std::iter::repeat_with(|| 10_000 + (random() % 20_000) as u16);
    candidates.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

fn random() -> u64 {
    RandomState::new().hash_one(())
}
