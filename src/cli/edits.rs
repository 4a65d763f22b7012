//! The flags that edit single fields, spelt as `kubectl set` spells them.

use serde_json::json;

use super::flags::parse_count;
use crate::model::{
    Edit, IntOrString, MAX_SURGE, MAX_UNAVAILABLE, Operation, Problem, Quantity, Request, Result, Setting,
};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Edits")]
#[command(group = clap::ArgGroup::new("of_containers").multiple(true))]
pub struct EditFlags {
    /// A new number of instances, or that of one role or component (repeatable)
    #[arg(long, value_name = "[ROLE=]N", value_parser = parse_replicas, value_delimiter = ',')]
    #[arg(allow_negative_numbers = true)]
    replicas: Vec<Replicas>,
    /// A new image for a container, or for all with * (repeatable)
    #[arg(long, value_name = "CONTAINER=IMAGE", value_parser = parse_image)]
    image: Vec<Edit>,
    /// Set a variable, or remove one with NAME- (repeatable)
    #[arg(short, long, group = "of_containers", value_name = "NAME=VALUE", value_parser = parse_variable)]
    env: Vec<Setting>,
    /// New requests, such as cpu=2,memory=8Gi
    #[arg(long, group = "of_containers", value_name = "RESOURCE=QUANTITY", value_delimiter = ',')]
    #[arg(value_parser = |text: &str| parse_resource("requests", text))]
    requests: Vec<Setting>,
    /// New limits, such as cpu=2,memory=8Gi
    #[arg(long, group = "of_containers", value_name = "RESOURCE=QUANTITY", value_delimiter = ',')]
    #[arg(value_parser = |text: &str| parse_resource("limits", text))]
    limits: Vec<Setting>,
    /// The container that --env, --requests and --limits change [default: all]
    #[arg(short, long, value_name = "NAME", requires = "of_containers")]
    containers: Option<String>,
    /// How many instances an update may take down at once
    #[arg(long, value_name = "N[%]", value_parser = parse_amount, allow_negative_numbers = true)]
    max_unavailable: Option<IntOrString>,
    /// How many instances an update may add for a while
    #[arg(long, value_name = "N[%]", value_parser = parse_amount, allow_negative_numbers = true)]
    max_surge: Option<IntOrString>,
    /// KubeBlocks: a new version of the database
    #[arg(long, value_name = "VERSION", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    service_version: Option<String>,
    /// KubeBlocks: a larger size for the volumes of a claim template (repeatable)
    #[arg(long, value_name = "[CLAIM=]SIZE", value_parser = parse_storage)]
    storage: Vec<Operation>,
    /// KubeBlocks: a new number of shards
    #[arg(long, value_name = "N", value_parser = parse_count, allow_negative_numbers = true)]
    shards: Option<usize>,
}

impl EditFlags {
    pub fn requests(&self) -> Result<Vec<Request>> {
        let container = self.containers.as_deref().unwrap_or("*");
        let settings = [&self.env, &self.requests, &self.limits].into_iter().flatten();
        let settings = settings.map(|setting| Edit::Container(container.to_owned(), setting.clone()));
        let budgets = [(MAX_UNAVAILABLE, self.max_unavailable), (MAX_SURGE, self.max_surge)];
        let budgets = budgets.into_iter().filter_map(|(field, amount)| Some(Edit::Budget(field, amount?)));
        let edits = self.image.iter().cloned().chain(settings).chain(budgets).map(Request::Edit);
        let operations = self.service_version.clone().map(Operation::ServiceVersion).into_iter();
        let operations = operations.chain(self.storage.iter().cloned()).chain(self.shards.map(Operation::Shards));
        Ok(counts(&self.replicas)?.into_iter().chain(edits).chain(operations.map(Request::Operate)).collect())
    }

    /// Whether there may be a template to go back to afterwards.
    pub fn changes_template(&self) -> bool {
        let settings = [&self.env, &self.requests, &self.limits];
        !self.image.is_empty() || self.service_version.is_some() || settings.iter().any(|it| !it.is_empty())
    }
}

/// A count, and the role or component that it is for.
#[derive(Debug, Clone)]
pub struct Replicas {
    pub part: Option<String>,
    pub count: usize,
}

pub fn counts(given: &[Replicas]) -> Result<Vec<Request>> {
    let request = |(position, Replicas { part, count }): (usize, &Replicas)| match part {
        None if given.len() == 1 => Ok(Request::Edit(Edit::Replicas(*count))),
        Some(part) if given[..position].iter().all(|earlier| earlier.part.as_ref() != Some(part)) => {
            Ok(Request::EditOf(part.clone(), Edit::Replicas(*count)))
        }
        _ => Err(Problem::usage("--replicas gives two counts for the same instances")
            .with_hint("give one count, or one ROLE=N for each role")),
    };
    given.iter().enumerate().map(request).collect()
}

pub fn parse_replicas(text: &str) -> Result<Replicas, String> {
    match text.split_once('=') {
        Some(("", _)) => Err("write N or ROLE=N".to_owned()),
        Some((part, count)) => Ok(Replicas { part: Some(part.to_owned()), count: parse_count(count)? }),
        None => Ok(Replicas { part: None, count: parse_count(text)? }),
    }
}

fn parse_image(text: &str) -> Result<Edit, &'static str> {
    let parts = text
        .split_once('=')
        .filter(|(container, image)| !container.is_empty() && !image.is_empty() && !text.contains(char::is_whitespace));
    parts.map(|(container, image)| Edit::image(container, image)).ok_or("write CONTAINER=IMAGE, or *=IMAGE")
}

fn parse_variable(text: &str) -> Result<Setting, &'static str> {
    let given = text.split_once('=').map(|(name, value)| (name, Some(value.to_owned())));
    let parts = given.or_else(|| Some((text.strip_suffix('-')?, None)));
    let parts = parts.filter(|(name, _)| !name.is_empty() && name.chars().all(|it| it.is_ascii_graphic()));
    parts.map(|(name, value)| Setting::Env(name.to_owned(), value)).ok_or("write NAME=VALUE, or NAME- to remove it")
}

fn parse_resource(bound: &'static str, text: &str) -> Result<Setting, &'static str> {
    let is_resource = |name: &str| {
        ["cpu", "memory", "ephemeral-storage"].contains(&name) || name.starts_with("hugepages-") || name.contains('/')
    };
    let (name, amount) = text.trim().split_once('=').ok_or("write RESOURCE=QUANTITY, such as cpu=2,memory=8Gi")?;
    if !is_resource(name) {
        return Err("a resource is cpu, memory, ephemeral-storage, hugepages-SIZE or a name such as nvidia.com/gpu");
    }
    Ok(Setting::Resource(bound, name.to_owned(), parse_quantity(amount)?))
}

fn parse_storage(text: &str) -> Result<Operation, &'static str> {
    let (claim, size) = text.split_once('=').map_or((None, text), |(claim, size)| (Some(claim.to_owned()), size));
    Ok(Operation::Storage { claim, size: parse_quantity(size)? })
}

/// In the server's own spelling, so that the same flag again changes nothing.
fn parse_quantity(text: &str) -> Result<String, &'static str> {
    let spelt =
        Quantity::spelling(&json!(text)).filter(|_| text.starts_with(|it: char| it.is_ascii_digit() || it == '.'));
    spelt.ok_or("give a quantity such as 500m, 2 or 8Gi")
}

fn parse_amount(text: &str) -> Result<IntOrString, &'static str> {
    let value = text.parse::<u64>().map_or(json!(text), |count| json!(count));
    IntOrString::from_value(&value).ok_or("give a count from 0, or a percentage such as 25%")
}
