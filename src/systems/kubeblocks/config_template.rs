//! Renders an add-on's config template, far enough to tell which of its lines a change to a Component alters.

use std::collections::BTreeMap;

use gotmpl::{Template, TemplateError, Value as Go};
use serde_json::{Value, json};

use super::catalog::{Catalog, fits};
use crate::model::value::{count, items, named, set, text};
use crate::model::{Overrides, Quantity};

/// In a result that depends on its inputs in a way that is not known.
pub const OPAQUE: char = '\u{fffc}';
/// A template must not keep a plan from ending.
const MOST_ITERATIONS: u64 = 100_000;

/// What a template sees of one Component.
pub struct Inputs {
    data: Value,
}

impl Inputs {
    /// A value that no change to the Component alters is just its own name.
    pub fn of(role: &str, spec: &Value, config: &str, catalog: &Catalog) -> Self {
        let mut pod = catalog.field("runtime").clone();
        if let Some(first) = pod.pointer_mut("/containers/0").filter(|_| spec["resources"].is_object()) {
            set(first, &["resources"], spec["resources"].clone());
        }
        let mut entry = spec.clone();
        set(&mut entry, &["name"], json!(role));
        set(&mut entry, &["componentDef"], spec["compDef"].clone());
        let mut data = json!({"podSpec": pod, "component": entry, "cluster": {"spec": {"componentSpecs": [entry]}}});
        for variable in items(catalog.field("vars")) {
            let name = text(&variable["name"]);
            data[name] = json!(value_of(variable, spec, catalog).unwrap_or_else(|| name.to_owned()));
            if let Some(expression) = variable["expression"].as_str() {
                let mentioned = || data.as_object().into_iter().flatten().filter(|(it, _)| expression.contains(*it));
                let opaque = || mentioned().fold(OPAQUE.to_string(), |all, (_, value)| all + text(value));
                data[name] = json!(render(expression, &data).unwrap_or_else(opaque));
            }
        }
        let own = named(&spec["configs"], config).and_then(|config| config["variables"].as_object());
        own.into_iter().flatten().for_each(|(name, value)| data[name] = value.clone());
        Self { data }
    }

    /// Whether a template mentions anything in which the two differ.
    pub fn differ_for(&self, other: &Self, template: &str) -> bool {
        let differs = |pointer: &str| self.data.pointer(pointer) != other.data.pointer(pointer);
        let words = [
            ("/component/resources", &["getContainerCPU", "Memory", "callBufferSizeByResource", ".resources"][..]),
            ("/component/volumeClaimTemplates", &["PVCSize"]),
            ("/component/replicas", &[".replicas"]),
            ("/component/serviceVersion", &[".serviceVersion"]),
        ];
        let mut variables = [self, other].into_iter().filter_map(|it| it.data.as_object()).flatten();
        words.iter().any(|(pointer, words)| differs(pointer) && words.iter().any(|word| template.contains(word)))
            || variables.any(|(name, value)| {
                value.is_string() && self.data[name] != other.data[name] && template.contains(name)
            })
    }

    /// Nothing if the template uses a function that is not known here.
    pub fn render(&self, template: &str) -> Option<String> {
        render(template, &self.data)
    }
}

fn value_of(variable: &Value, spec: &Value, catalog: &Catalog) -> Option<String> {
    let Some((kind, reference)) = variable["valueFrom"].as_object().and_then(|source| source.iter().next()) else {
        return Some(text(&variable["value"]).to_owned());
    };
    if !fits(text(&reference["compDef"]), &catalog.name) {
        return None;
    }
    let asks = |field: &str| !reference[field].is_null();
    let amount = |value: &Value| Quantity::from_value(value).unwrap_or_default().units().to_string();
    match kind.as_str() {
        "resourceVarRef" if asks("storage") => Some(claim_size(spec, text(&reference["storage"]["name"])).to_string()),
        "resourceVarRef" => {
            let fields = [
                ("cpu", "requests", "cpu"),
                ("cpuLimit", "limits", "cpu"),
                ("memory", "requests", "memory"),
                ("memoryLimit", "limits", "memory"),
            ];
            fields
                .iter()
                .find(|(field, ..)| asks(field))
                .map(|(_, bound, name)| amount(&spec["resources"][bound][name]))
        }
        "tlsVarRef" => Some((spec["tlsConfig"]["enable"] == true).to_string()),
        "componentVarRef" if asks("replicas") => Some(spec["replicas"].to_string()),
        "componentVarRef" if asks("serviceVersion") => Some(text(&spec["serviceVersion"]).to_owned()),
        "componentVarRef" if asks("podNames") || asks("podFQDNs") => {
            let is_offline = |ordinal: &usize| {
                items(&spec["offlineInstances"]).iter().any(|it| text(it).ends_with(&format!("-{ordinal}")))
            };
            let ordinals = (0..)
                .filter(|ordinal| !is_offline(ordinal))
                .take(count(&spec["replicas"])?.min(crate::model::MAX_REPLICAS));
            Some(ordinals.map(|ordinal| format!("pod-{ordinal}.service")).collect::<Vec<_>>().join(","))
        }
        _ => None,
    }
}

fn claim_size(spec: &Value, name: &str) -> i64 {
    let size =
        named(&spec["volumeClaimTemplates"], name).map(|claim| &claim["spec"]["resources"]["requests"]["storage"]);
    size.and_then(Quantity::from_value).unwrap_or_default().units()
}

type Function = fn(&[Value]) -> Option<Value>;

/// Those of Sprig and of KubeBlocks that the add-ons' templates use.
const FUNCTIONS: &[(&str, Function)] = &[
    ("add", |args| whole(args, i64::checked_add)),
    ("sub", |args| whole(args, i64::checked_sub)),
    ("mul", |args| whole(args, i64::checked_mul)),
    ("div", |args| whole(args, i64::checked_div)),
    ("min", |args| whole(args, |one, other| Some(one.min(other)))),
    ("max", |args| whole(args, |one, other| Some(one.max(other)))),
    ("int", |args| whole(args, |_, _| None)),
    ("int64", |args| whole(args, |_, _| None)),
    ("mulf", |args| Some(json!(args.iter().map(number).product::<f64>()))),
    ("divf", |args| Some(json!(args.iter().map(number).reduce(|one, other| one / other)?))),
    ("round", |args| {
        let scale = 10_f64.powf(number(args.get(1)?));
        Some(json!((number(args.first()?) * scale).round() / scale))
    }),
    ("default", |args| args.get(1).filter(|it| gotmpl::is_true(&to_go(it))).or(args.first()).cloned()),
    ("hasPrefix", |args| Some(json!(text(args.get(1)?).starts_with(text(args.first()?))))),
    ("contains", |args| Some(json!(text(args.get(1)?).contains(text(args.first()?))))),
    ("trimPrefix", |args| Some(json!(text(args.get(1)?).strip_prefix(text(args.first()?)).or(args[1].as_str())))),
    ("splitList", |args| Some(text(args.get(1)?).split(text(args.first()?)).collect())),
    ("semverCompare", |args| {
        let (operator, bound) = text(args.first()?).split_at(text(&args[0]).find(|it: char| it.is_ascii_digit())?);
        let order = Overrides::parse_version(text(args.get(1)?))?.cmp(&Overrides::parse_version(bound)?);
        let holds = [(">=", order.is_ge()), (">", order.is_gt()), ("<=", order.is_le()), ("<", order.is_lt())];
        holds.iter().find(|(known, _)| *known == operator.trim()).map(|(_, holds)| json!(holds))
    }),
    ("getContainerCPU", |args| limit(args, "cpu")),
    ("getContainerMemory", |args| limit(args, "memory")),
    ("getComponentPVCSizeByName", |args| Some(json!(claim_size(args.first()?, text(args.get(1)?))))),
    ("getContainerByName", |args| Some(json!(named(args.first()?, text(args.get(1)?))))),
    ("getPortByName", |args| Some(json!(named(&args.first()?["ports"], text(args.get(1)?))))),
    ("getVolumePathByName", |args| args.get(1).cloned()),
    ("getEnvByName", |args| args.get(1).cloned()),
    ("b64enc", |args| args.first().cloned()),
    ("callBufferSizeByResource", |args| Some(json!(format!("{OPAQUE}{}", args.first()?["resources"]["limits"])))),
];

fn number(value: &Value) -> f64 {
    value.as_f64().or_else(|| text(value).parse().ok()).unwrap_or_default()
}

fn whole(args: &[Value], fold: fn(i64, i64) -> Option<i64>) -> Option<Value> {
    let mut numbers = args.iter().map(|arg| arg.as_i64().unwrap_or(number(arg) as i64));
    let first = numbers.next()?;
    numbers.try_fold(first, fold).map(Value::from)
}

fn limit(args: &[Value], resource: &str) -> Option<Value> {
    Some(json!(Quantity::from_value(&args.first()?["resources"]["limits"][resource]).unwrap_or_default().units()))
}

fn render(source: &str, data: &Value) -> Option<String> {
    let with = |template: Template, &(name, function): &(&'static str, Function)| {
        template.func(name, move |args| {
            let result = function(&args.iter().map(from_go).collect::<Vec<_>>());
            result.map(|value| to_go(&value)).ok_or_else(|| TemplateError::Exec(name.to_owned()))
        })
    };
    let template = FUNCTIONS.iter().fold(Template::new("config").max_range_iters(MOST_ITERATIONS), with);
    template.parse(source).ok()?.execute_to_string(&to_go(data)).ok()
}

fn to_go(value: &Value) -> Go {
    match value {
        Value::Null => Go::Nil,
        Value::Bool(flag) => Go::Bool(*flag),
        Value::Number(_) => value.as_i64().map_or(Go::Float(number(value)), Go::Int),
        Value::String(text) => text.as_str().into(),
        Value::Array(list) => list.iter().map(to_go).collect::<Vec<_>>().into(),
        Value::Object(map) => map.iter().map(|(key, it)| (key.clone(), to_go(it))).collect::<BTreeMap<_, _>>().into(),
    }
}

fn from_go(value: &Go) -> Value {
    match value {
        Go::Bool(flag) => json!(flag),
        Go::Int(number) => json!(number),
        Go::Float(number) => json!(number),
        Go::List(list) => list.iter().map(from_go).collect(),
        Go::Map(map) => Value::Object(map.iter().map(|(key, it)| (key.to_string(), from_go(it))).collect()),
        other => json!(other.as_str()),
    }
}
