//! What the user asked of the agent, checked before any JVM is touched.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use crate::commands::attach::Args;
use crate::output::names_text;
use crate::{agent_options, selectors};

const DEFAULT_DURATION: Duration = Duration::from_secs(30);

pub struct Request {
    /// Each option's name and value.
    options: Vec<(String, String)>,
    wants_text: bool,
    pub duration: Duration,
}

impl Request {
    pub fn new(args: &Args) -> Result<Self> {
        let mut options = Vec::new();
        for option in agent_options::parse(&args.agent, "`attach` collects the file: use -o FILE") {
            match option? {
                ("duration", _) => bail!("--agent may not have duration=: use -d SECONDS"),
                (name @ ("rotate" | "keep"), _) => bail!(
                    "--agent may not have {name}=, because `attach` makes one profile: for lasting \
                     profiling, load the agent with `jcmd PID JVMTI.agent_load`"
                ),
                (name, value) => options.push((name.to_owned(), value.to_owned())),
            }
        }
        let wants_text = args.output.as_deref().is_some_and(names_text);
        let mut request = Self { options, wants_text, duration: DEFAULT_DURATION };
        let only_dumps = request.dumps_heap() && request.modes().all(|mode| mode == ("heap", "dump"));
        request.duration =
            args.duration.unwrap_or(if only_dumps { Duration::ZERO } else { DEFAULT_DURATION });
        ensure!(
            request.writes_profile() || args.output.is_none(),
            "jit= alone makes no profile for -o to keep: add a mode, such as cpu=samples"
        );
        Ok(request)
    }

    fn last(&self, wanted: &str) -> Option<&str> {
        self.options.iter().rev().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    fn modes(&self) -> impl Iterator<Item = (&str, &str)> {
        let options = self.options.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        options.filter(|option| matches!(option, ("cpu" | "heap" | "jit", _) | ("monitor", "y")))
    }

    pub fn writes_profile(&self) -> bool {
        self.last("jit").is_none() || self.modes().any(|(name, _)| name != "jit")
    }

    pub fn dumps_heap(&self) -> bool {
        self.modes().any(|mode| matches!(mode, ("heap", "dump" | "all")))
    }

    pub fn file_name(&self) -> &'static str {
        let is_text = self.last("format").map_or(self.wants_text, |format| format == "a");
        if is_text { "profile.hprof.txt" } else { "profile.hprof" }
    }

    /// From the attach to the end of the profile.
    pub fn time_limit(&self) -> Duration {
        let delay = self.last("delay").and_then(|delay| selectors::duration(delay, 1.0));
        self.duration.saturating_add(delay.unwrap_or_default())
    }

    /// The paths are as the JVM sees them.
    pub fn agent_options(&self, file: &Path, owner: &Path) -> String {
        let mut items = vec!["verbose=n".to_owned()];
        items.extend(self.options.iter().map(|(name, value)| format!("{name}={value}")));
        if !self.duration.is_zero() {
            items.push(format!("duration={:.3}", self.duration.as_secs_f64().max(0.001)));
        }
        items.extend([format!("file={}", file.display()), format!("owner={}", owner.display())]);
        items.join(",")
    }
}
