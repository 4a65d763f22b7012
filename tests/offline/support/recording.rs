//! Recordings of real controllers, unpacked from `tests/recordings`.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use kubectl_instance::model::value::text;
use serde_json::Value;

use super::{Dump, read_yaml};

const ARCHIVES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings");
const SUFFIX: &str = ".tar.zst";

#[derive(Debug, Clone)]
pub struct Recording {
    /// The archive's name, such as `rbg-v0.8`.
    pub controller: String,
    pub name: String,
    folder: PathBuf,
}

impl Recording {
    /// Opens `CONTROLLER/NAME`, such as `statefulset/image-ordered`.
    #[track_caller]
    pub fn open(path: &str) -> Self {
        let (controller, name) = path.split_once('/').expect("CONTROLLER/NAME");
        let folder = unpacked(controller).join(name);
        assert!(folder.is_dir(), "there is no recording {path}");
        Self { controller: controller.to_owned(), name: name.to_owned(), folder }
    }

    /// Every recording of every archive, in the order of their names.
    pub fn all() -> Vec<Self> {
        let archives = names_in(Path::new(ARCHIVES));
        let controllers = archives.iter().filter_map(|file| file.strip_suffix(SUFFIX));
        let of_controller = |controller: &str| {
            let root = unpacked(controller);
            let open = |name| Self { controller: controller.to_owned(), folder: root.join(&name), name };
            names_in(&root).into_iter().map(open).collect::<Vec<_>>()
        };
        controllers.flat_map(of_controller).collect()
    }

    /// The path of one of its files, such as `before.yaml`.
    pub fn path(&self, file: &str) -> String {
        self.folder.join(file).to_str().unwrap().to_owned()
    }

    pub fn read(&self, file: &str) -> Value {
        read_yaml(&self.path(file))
    }

    /// The controller that was recorded, as `--controller` takes it.
    pub fn release(&self) -> String {
        let expected = self.read("expected.json");
        let (system, version) = text(&expected["controller"]).split_once(' ').unwrap();
        if version.starts_with('v') { format!("{system}@{version}") } else { system.to_owned() }
    }

    /// What the scenario changes, as `TYPE.GROUP/NAME`.
    pub fn target(&self) -> String {
        let desired = self.read("scenario.yaml")["objects"][0].take();
        let (group, _) = text(&desired["apiVersion"]).split_once('/').unwrap_or_default();
        format!("{}.{group}/{}", text(&desired["kind"]), text(&desired["metadata"]["name"]))
    }

    /// `before.yaml`, `during.yaml` or `after.yaml`, to edit.
    pub fn dump(&self, file: &str) -> Dump {
        Dump::read(&self.path(file))
    }
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// The folder is named after the archive's content, and appears whole or not at all.
fn unpacked(controller: &str) -> PathBuf {
    let path = format!("{ARCHIVES}/{controller}{SUFFIX}");
    let archive = fs::read(&path).unwrap_or_else(|error| panic!("{path}: {error}"));
    let mut hasher = DefaultHasher::new();
    archive.hash(&mut hasher);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{controller}-{:016x}", hasher.finish()));
    if !folder.is_dir() {
        let staging = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let decoder = ruzstd::decoding::StreamingDecoder::new(archive.as_slice()).unwrap();
        tar::Archive::new(decoder).unpack(&staging).unwrap();
        let moved = fs::rename(&staging, &folder);
        assert!(folder.is_dir(), "cannot unpack {path}: {moved:?}");
    }
    folder
}
