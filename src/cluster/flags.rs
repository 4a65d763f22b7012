//! kubectl's global flags, which a plugin must parse itself.

use std::path::PathBuf;
use std::time::Duration;

const HEADING: &str = "Connection";

// No doc comments on these two structs: clap would make them the command's description.
#[derive(Clone, Default, clap::Args)]
pub struct ConnectionFlags {
    /// The namespace to work in
    #[arg(short = 'n', long, value_name = "NAME", global = true, help_heading = HEADING)]
    pub namespace: Option<String>,

    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME", global = true, help_heading = HEADING)]
    pub context: Option<String>,

    /// The kubeconfig file to use, in place of those in $KUBECONFIG
    #[arg(long, value_name = "FILE", global = true, help_heading = HEADING)]
    pub kubeconfig: Option<PathBuf>,

    /// How long one request may take; 0 for no limit [default: 30s]
    #[arg(long, value_parser = parse_duration, value_name = "DURATION", global = true, help_heading = HEADING)]
    pub request_timeout: Option<Duration>,

    /// The kubeconfig cluster to use
    #[arg(long, value_name = "NAME", global = true, help_heading = HEADING, hide_short_help = true)]
    pub cluster: Option<String>,

    /// The kubeconfig user to use
    #[arg(long, value_name = "NAME", global = true, help_heading = HEADING, hide_short_help = true)]
    pub user: Option<String>,

    /// The address of the API server
    #[arg(short = 's', long, value_name = "URL", global = true, help_heading = HEADING, hide_short_help = true)]
    pub server: Option<String>,

    /// The bearer token to send
    #[arg(long, value_name = "TOKEN", global = true, help_heading = HEADING, hide_short_help = true)]
    pub token: Option<String>,

    /// The user or service account to impersonate
    #[arg(long = "as", value_name = "USER", global = true, help_heading = HEADING, hide_short_help = true)]
    pub as_user: Option<String>,

    /// A group to impersonate; may be repeated
    #[arg(long, value_name = "GROUP", global = true, help_heading = HEADING, hide_short_help = true)]
    pub as_group: Vec<String>,

    /// The UID to impersonate
    #[arg(long, value_name = "UID", global = true, help_heading = HEADING, hide_short_help = true)]
    pub as_uid: Option<String>,

    /// The certificate of the authority that signed the server's
    #[arg(long, value_name = "FILE", global = true, help_heading = HEADING, hide_short_help = true)]
    pub certificate_authority: Option<String>,

    /// The client certificate for TLS
    #[arg(long, value_name = "FILE", global = true, help_heading = HEADING, hide_short_help = true)]
    pub client_certificate: Option<String>,

    /// The client key for TLS
    #[arg(long, value_name = "FILE", global = true, help_heading = HEADING, hide_short_help = true)]
    pub client_key: Option<String>,

    /// The name that the server's certificate must have
    #[arg(long, value_name = "NAME", global = true, help_heading = HEADING, hide_short_help = true)]
    pub tls_server_name: Option<String>,

    /// Do not check the server's certificate, which is unsafe
    #[arg(long, value_name = "BOOL", global = true, help_heading = HEADING, hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub insecure_skip_tls_verify: Option<bool>,

    /// The user name for basic authentication
    #[arg(long, value_name = "NAME", global = true, help_heading = HEADING, hide_short_help = true)]
    pub username: Option<String>,

    /// The password for basic authentication
    #[arg(long, value_name = "PASSWORD", global = true, help_heading = HEADING, hide_short_help = true)]
    pub password: Option<String>,

    /// Ask for replies without gzip
    #[arg(long, value_name = "BOOL", global = true, help_heading = HEADING, hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub disable_compression: Option<bool>,

    /// Exit with 1 if the server sent a warning
    #[arg(long, value_name = "BOOL", global = true, help_heading = HEADING, hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub warnings_as_errors: Option<bool>,

    /// From 1, log each request to standard error
    #[arg(short = 'v', long = "v", value_name = "LEVEL", global = true, help_heading = HEADING, hide_short_help = true)]
    pub verbosity: Option<u8>,

    #[command(flatten)]
    pub without_effect: WithoutEffect,
}

impl ConnectionFlags {
    /// The flags with which another command reaches the same cluster as the same user, but for credentials.
    pub fn for_hints(&self) -> Vec<String> {
        let without_login = |url: &String| match url.split_once("://").zip(url.rsplit_once('@')) {
            Some(((scheme, _), (_, host))) => format!("{scheme}://{host}"),
            None => url.clone(),
        };
        let given = [
            ("--kubeconfig", self.kubeconfig.as_ref().map(|file| file.display().to_string())),
            ("--context", self.context.clone()),
            ("--cluster", self.cluster.clone()),
            ("--user", self.user.clone()),
            ("--server", self.server.as_ref().map(without_login)),
            ("--certificate-authority", self.certificate_authority.clone()),
            ("--client-certificate", self.client_certificate.clone()),
            ("--client-key", self.client_key.clone()),
            ("--tls-server-name", self.tls_server_name.clone()),
            ("--as", self.as_user.clone()),
            ("--as-uid", self.as_uid.clone()),
        ];
        let groups = self.as_group.iter().map(|group| ("--as-group", Some(group.clone())));
        let pairs = given.into_iter().chain(groups).filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
        let unchecked = self.insecure_skip_tls_verify.map(|is_on| format!("--insecure-skip-tls-verify={is_on}"));
        pairs.flatten().chain(unchecked).collect()
    }
}

// These tune kubectl's own process. They are accepted so that an alias or wrapper keeps working.
#[derive(Clone, Default, clap::Args)]
pub struct WithoutEffect {
    #[arg(long, global = true, hide = true)]
    cache_dir: Option<String>,
    #[arg(long, global = true, hide = true)]
    kuberc: Option<String>,
    #[arg(long, global = true, hide = true)]
    log_flush_frequency: Option<String>,
    #[arg(long, global = true, hide = true)]
    profile: Option<String>,
    #[arg(long, global = true, hide = true)]
    profile_output: Option<String>,
    #[arg(long, global = true, hide = true)]
    vmodule: Option<String>,
    #[arg(long, global = true, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    match_server_version: Option<bool>,
}

/// Reads a duration as Go writes it (`90s`, `1h30m`). A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let is_bare = text.ends_with(|last: char| last.is_ascii_digit());
    let spelled = if is_bare && text.parse::<f64>().is_ok() { format!("{text}s") } else { text.to_owned() };
    match spelled.parse::<kube::core::Duration>() {
        Ok(duration) if !duration.is_negative() && !text.is_empty() => Ok(duration.into()),
        _ => Err("expected a duration such as 30s, 5m or 1h30m".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn reads_go_durations_and_bare_seconds() {
        for (text, millis) in [("0", 0), ("30", 30_000), ("1.5", 1_500), ("250ms", 250), ("1h30m", 5_400_000)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn refuses_the_rest() {
        for text in ["", "s", "-1s", "-1", "1d", "1m30", "1e3", "soon", "1 s", "99999999999999999999h"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_duration_can_be_added_to_the_clock(text in "([-+]?[0-9]{0,22}\\.?[0-9]{0,22}(h|m|s|ms|µs|é)?){1,3}") {
            let duration = parse_duration(&text).unwrap_or_default();
            prop_assert!(std::time::Instant::now().checked_add(duration).is_some());
        }
    }
}
