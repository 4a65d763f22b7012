//! Makes objects of the server's JSON, and of a list while it arrives.

use kube::client::Body;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::transport::{Failure, next_bytes};
use crate::model::{CLAIM, CONTROLLER_REVISION, Kind, Object, POD, or_default};

/// So many bytes gather before their items are taken, since the unfinished last one is scanned in vain.
const BATCH: usize = 128 * 1024;

#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
pub struct Page<T> {
    pub metadata: PageMetadata,
    #[serde(default, deserialize_with = "or_default")]
    pub items: Vec<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PageMetadata {
    pub resource_version: String,
    /// Empty on the last page.
    #[serde(default, deserialize_with = "or_default")]
    pub r#continue: String,
}

/// Decodes while the server encodes, and never holds the whole text. The inner error is of a reply that arrived whole.
pub async fn receive_page(
    mut body: Body,
    kind: &Kind,
    version: &str,
) -> Result<serde_json::Result<Page<Object>>, Failure> {
    let mut list = Arriving { kind, version, text: Vec::new(), objects: Vec::new() };
    let mut due = BATCH;
    while let Some(bytes) = next_bytes(&mut body).await? {
        list.text.extend_from_slice(&bytes);
        if list.text.len() >= due {
            list.take_whole_items();
            due = 2 * list.text.len() + BATCH;
        }
    }
    Ok(list.finish())
}

struct Arriving<'a> {
    kind: &'a Kind,
    version: &'a str,
    /// The list so far, without the items that are in `objects`.
    text: Vec<u8>,
    objects: Vec<Object>,
}

impl Arriving<'_> {
    /// Stops at an item that is cut short or malformed; [`Self::finish`] tells which.
    fn take_whole_items(&mut self) {
        let Some(mut rest) = from_first_item(&self.text) else { return };
        let start = self.text.len() - rest.len();
        while let Some((object, later)) = self.item(rest) {
            self.objects.push(object);
            rest = later;
        }
        self.text.drain(start..self.text.len() - rest.len());
    }

    fn item<'a>(&self, text: &'a [u8]) -> Option<(Object, &'a [u8])> {
        let (outline, rest) = leading(text)?;
        let (json, later) = (str::from_utf8(&text[..text.len() - rest.len()]).ok()?, past(b',', rest)?);
        Some((cut(json, &outline, self.kind, self.version).ok()?, later))
    }

    fn finish(mut self) -> serde_json::Result<Page<Object>> {
        let Page::<&RawValue> { metadata, items } = serde_json::from_slice(&self.text)?;
        for item in items {
            self.objects.push(decode(item.get(), self.kind, self.version)?);
        }
        Ok(Page { metadata, items: self.objects })
    }
}

fn from_first_item(list: &[u8]) -> Option<&[u8]> {
    let mut field = past(b'{', list)?;
    loop {
        let (key, rest) = leading::<&str>(field)?;
        let value = past(b':', rest)?;
        if key == "items" {
            return past(b'[', value);
        }
        field = past(b',', leading::<IgnoredAny>(value)?.1)?;
    }
}

/// The value that the text starts with, and what follows it.
fn leading<'a, T: Deserialize<'a>>(text: &'a [u8]) -> Option<(T, &'a [u8])> {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter();
    Some((values.next()?.ok()?, &text[values.byte_offset()..]))
}

fn past(mark: u8, text: &[u8]) -> Option<&[u8]> {
    text.trim_ascii_start().strip_prefix(&[mark])
}

/// What decides how an object's text is cut.
#[derive(Deserialize)]
struct Outline<'a> {
    kind: Option<IgnoredAny>,
    #[serde(borrow)]
    metadata: Metadata<'a>,
    spec: Option<Spec>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata<'a> {
    #[serde(borrow)]
    managed_fields: Option<&'a RawValue>,
    owner_references: Option<Vec<Owner>>,
}

#[derive(Deserialize)]
struct Owner {
    controller: Option<bool>,
}

#[derive(Deserialize)]
struct Spec {
    replicas: Option<IgnoredAny>,
}

impl Outline<'_> {
    /// Whether there can be thousands of these. Who wrote their fields is never asked.
    fn is_bulk(&self, kind: &Kind) -> bool {
        let is_controlled = self.metadata.owner_references.iter().flatten().any(|owner| owner.controller == Some(true));
        let has_replicas = self.spec.as_ref().is_some_and(|spec| spec.replicas.is_some());
        [POD, CLAIM, CONTROLLER_REVISION].contains(kind) || (is_controlled && !has_replicas)
    }
}

/// Makes an object of the server's JSON by cutting text, without building a tree.
pub fn decode(json: &str, kind: &Kind, version: &str) -> serde_json::Result<Object> {
    cut(json, &serde_json::from_str(json)?, kind, version)
}

fn cut(json: &str, outline: &Outline, kind: &Kind, version: &str) -> serde_json::Result<Object> {
    let json = json.trim();
    let unwanted = outline.metadata.managed_fields.filter(|_| outline.is_bulk(kind));
    let (before, after) = unwanted.and_then(|fields| around_managed_fields(json, fields.get())).unwrap_or((json, ""));
    if outline.kind.is_some() {
        return Object::from_json([before, after].concat());
    }
    // The items of a built-in kind's list do not say what they are.
    let start = format!(r#"{{"apiVersion":"{}","kind":"{}","#, kind.api_version(version), kind.name);
    Object::from_json([&start, before.strip_prefix('{').unwrap_or(before), after].concat())
}

pub fn decode_reply(body: &[u8], kind: &Kind, version: &str) -> serde_json::Result<Object> {
    decode(&String::from_utf8_lossy(body), kind, version)
}

/// The text on both sides of the entry whose value is `fields`, a slice of `json`.
fn around_managed_fields<'a>(json: &'a str, fields: &str) -> Option<(&'a str, &'a str)> {
    let start = fields.as_ptr().addr().checked_sub(json.as_ptr().addr())?;
    let before = json.get(..start)?.strip_suffix(r#""managedFields":"#)?;
    let after = json.get(start + fields.len()..)?;
    before.strip_suffix(',').map(|before| (before, after)).or_else(|| Some((before, after.strip_prefix(',')?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SET: Kind = Kind::new("example.test", "Set", "sets", &["v1"]);
    const FIELDS: &str = r#""managedFields":[{"manager":"m"}]"#;

    #[test]
    fn a_listed_pod_gains_its_kind_and_loses_its_managed_fields() {
        for metadata in [format!(r#""name":"a",{FIELDS}"#), format!(r#"{FIELDS},"name":"a""#)] {
            let pod = decode(&format!(r#"{{"metadata":{{{metadata}}}}}"#), &POD, "v1").unwrap();
            assert_eq!(pod.json(), r#"{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}"#);
        }
    }

    #[test]
    fn only_controlled_objects_without_replicas_are_bulk() {
        for (controller, spec, kept) in [(true, "{}", false), (true, r#"{"replicas":0}"#, true), (false, "{}", true)] {
            let metadata = format!(r#"{{{FIELDS},"ownerReferences":[{{"controller":{controller}}}]}}"#);
            let json =
                format!(r#"{{"apiVersion":"example.test/v1","kind":"Set","metadata":{metadata},"spec":{spec}}}"#);
            assert_eq!(decode(&json, &SET, "v1").unwrap().json().contains(FIELDS), kept, "{json}");
        }
    }

    /// The page of a list that arrives in pieces of `size` bytes, and the most text that was held.
    fn in_pieces(list: &str, size: usize) -> (serde_json::Result<Page<Object>>, usize) {
        let mut arriving = Arriving { kind: &POD, version: "v1", text: Vec::new(), objects: Vec::new() };
        let mut most = 0;
        for piece in list.as_bytes().chunks(size) {
            arriving.text.extend_from_slice(piece);
            arriving.take_whole_items();
            most = most.max(arriving.text.len());
        }
        (arriving.finish(), most)
    }

    fn pods() -> Vec<String> {
        let spec = r#"{"items":[-1.5e3,null],"note":"ü \"items\":[},{"}"#;
        (0..9).map(|number| format!(r#"{{"metadata":{{"name":"p{number}",{FIELDS}}},"spec":{spec}}}"#)).collect()
    }

    #[test]
    fn a_list_gives_the_same_objects_wherever_it_is_cut() {
        let whole: Vec<String> = pods().iter().map(|pod| decode(pod, &POD, "v1").unwrap().json().to_owned()).collect();
        let metadata = r#""metadata":{"resourceVersion":"7","continue":"next","items":[1]}"#;
        let lists = [
            format!(r#"{{"kind":"items",{metadata},"items":[{}]}}"#, pods().join(",")),
            format!(r#"{{"items":[{}],{metadata},"other":[{{}},{{}}]}}"#, pods().join(",")),
            format!(" {{\n \"size\" : 10 ,\n \"items\" : [\n {}\n ] ,\n {metadata}\n}}\n", pods().join(" ,\n ")),
        ];
        for list in lists {
            for size in 1..=list.len() {
                let (page, most) = in_pieces(&list, size);
                let Page { metadata, items } = page.unwrap();
                assert_eq!(items.iter().map(Object::json).collect::<Vec<_>>(), whole, "{size}: {list}");
                assert_eq!((metadata.resource_version.as_str(), metadata.r#continue.as_str()), ("7", "next"));
                assert!(most < list.len() / 4, "{size}: held {most} bytes of {list}");
            }
        }
    }

    #[test]
    fn a_list_that_ends_early_or_has_a_malformed_item_is_never_a_shorter_list() {
        let list = format!(r#"{{"metadata":{{"resourceVersion":"7"}},"items":[{}]}}"#, pods().join(","));
        for end in (1..list.len()).filter(|&end| list.is_char_boundary(end)) {
            assert!(in_pieces(&list[..end], 50).0.is_err(), "{}", &list[..end]);
        }
        for name in ["4", "p4"] {
            assert!(in_pieces(&list.replace(r#""p4""#, name), 50).0.is_err(), "{name}");
        }
    }

    #[test]
    fn an_empty_list_has_no_objects_and_no_next_page() {
        for items in [r#","items":[]"#, r#","items":null"#, ""] {
            let page = in_pieces(&format!(r#"{{"metadata":{{"resourceVersion":"7"}}{items}}}"#), 1).0.unwrap();
            assert!(page.items.is_empty() && page.metadata.r#continue.is_empty(), "{items}");
        }
    }
}
