//! From `name=value,name=value` to [`Options`], or to one line that names the fault and the cure.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use hprofrs_writer::Format;

use crate::options::{
    AllocInterval, CallTimes, Defaults, JitFormat, OnFailure, Options, Sampler, ThreadMode,
};
use crate::original;
use crate::values::{self, LONGEST_PERIOD, address, alloc_interval, bytes, choice, number, period, switch};

/// Deeper stacks are cut all the same, to bound the buffers.
const MOST_FRAMES: usize = 100_000;

/// One line that names the fault and the cure.
#[derive(Debug)]
pub struct BadOption(String);

impl fmt::Display for BadOption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BadOption {}

enum Fault {
    UnknownName,
    /// With its cure.
    BadValue(String),
}

impl<T: Into<String>> From<T> for Fault {
    fn from(cure: T) -> Self {
        Self::BadValue(cure.into())
    }
}

/// Options whose defaults depend on others.
#[derive(Default)]
struct Given {
    file: Option<PathBuf>,
    format: Option<Format>,
    flush: Option<Duration>,
}

impl OnFailure {
    pub fn find_in(text: &[u8]) -> Self {
        let last = |name: &[u8]| text.rsplit(|&byte| byte == b',').find_map(|item| item.strip_prefix(name));
        Self {
            runs_unprofiled: last(b"onerror=") == Some(b"warn"),
            owner: last(b"owner=").filter(|path| !path.is_empty()).map(values::path),
        }
    }
}

impl Options {
    pub fn parse(text: &[u8], defaults: Defaults) -> Result<Self, BadOption> {
        let (mut options, mut given) = (Self::starting_from(defaults), Given::default());
        match defaults {
            Defaults::Current => options.read(&mut given, text),
            Defaults::Original => (options.read_as_original(&mut given, text))
                .map_err(|fault| format!("{fault} ({})", String::from_utf8_lossy(text))),
        }
        .map_err(BadOption)?;
        if options.net.is_some() && options.rotate.is_some() {
            return Err(BadOption("rotate needs files, so it cannot go with net".into()));
        }
        options.complete(given);
        Ok(options)
    }

    fn read(&mut self, given: &mut Given, text: &[u8]) -> Result<(), String> {
        let text = text.strip_suffix(b",").unwrap_or(text);
        for item in text.split(|&byte| byte == b',').filter(|_| !text.is_empty()) {
            let shown = String::from_utf8_lossy(item);
            let (name, value) = match item.iter().position(|&byte| byte == b'=') {
                Some(at) => (String::from_utf8_lossy(&item[..at]), &item[at + 1..]),
                None => (shown.clone(), &[][..]),
            };
            self.set(given, &name, value).map_err(|fault| {
                let cure = match (fault, &*name) {
                    (Fault::BadValue(cure), _) => cure,
                    (_, "help") => "help must be the only option".into(),
                    (_, "") => "write options as name=value, with one comma between them".into(),
                    _ => format!("there is no option {name}; the option help lists them"),
                };
                format!("bad option \"{shown}\": {cure}")
            })?;
        }
        Ok(())
    }

    fn read_as_original(&mut self, given: &mut Given, text: &[u8]) -> Result<(), String> {
        for (name, value) in original::items(text) {
            let (name, has_output) =
                (String::from_utf8_lossy(name), given.file.is_some() || self.net.is_some());
            self.set(given, &name, value).map_err(|fault| {
                original::fault(&name, value, has_output).unwrap_or_else(|| match fault {
                    Fault::UnknownName => original::unknown(&name),
                    Fault::BadValue(cure) => format!("{name} option: {cure}"),
                })
            })?;
        }
        Ok(())
    }

    fn starting_from(defaults: Defaults) -> Self {
        let is_current = defaults == Defaults::Current;
        Self {
            defaults,
            cpu_samples: false,
            cpu_wall: false,
            call_times: None,
            monitor: false,
            jit: Vec::new(),
            heap_sites: false,
            heap_dump: false,
            heap_native: false,
            primitive_fields: true,
            primitive_arrays: true,
            file: PathBuf::new(),
            net: None,
            format: Format::Text,
            depth: if is_current { 1024 } else { 4 },
            interval: Duration::from_millis(10),
            cutoff: if is_current { 0.0 } else { 0.0001 },
            line_numbers: true,
            thread: if is_current { ThreadMode::Pool } else { ThreadMode::Ignored },
            dump_on_exit: true,
            force: true,
            verbose: true,
            flush: None,
            vm_threads: is_current,
            slices: if is_current { 60 } else { 1 },
            dump_on_oom: is_current,
            alloc_interval: AllocInterval::Auto,
            sampler: Sampler::Auto,
            labels: Vec::new(),
            owner: None,
            include: Vec::new(),
            native: false,
            delay: Duration::ZERO,
            duration: None,
            rotate: None,
            keep: 24,
            max_memory: 64 << 20,
        }
    }

    fn set(&mut self, given: &mut Given, name: &str, raw: &[u8]) -> Result<(), Fault> {
        let value = &*String::from_utf8_lossy(raw);
        let path = || match raw {
            [] => Err(format!("{name} needs a path")),
            _ => Ok(values::path(raw)),
        };
        match name {
            "cpu" => match value {
                "samples" | "y" => self.cpu_samples = true,
                "wall" => self.cpu_wall = true,
                "times" => self.call_times = Some(CallTimes::Times),
                "old" => self.call_times = Some(CallTimes::Old),
                _ => return Err("the value must be samples or wall or times or old".into()),
            },
            "heap" => match value {
                "sites" => self.heap_sites = true,
                "dump" => self.heap_dump = true,
                "all" => (self.heap_sites, self.heap_dump) = (true, true),
                "native" => self.heap_native = true,
                _ => return Err("the value must be sites or dump or all or native".into()),
            },
            "monitor" => self.monitor = switch(value)?,
            "jit" => {
                let formats = [
                    ("perfmap", JitFormat::PerfMap),
                    ("jitdump", JitFormat::JitDump),
                    ("oprofile", JitFormat::OProfile),
                ];
                let format = choice(value, &formats)?;
                if !self.jit.contains(&format) {
                    self.jit.push(format);
                }
            }
            "include" if value.is_empty() => return Err("write include=PREFIX, such as com.example.".into()),
            "include" => self.include.push(value.into()),
            "native" => self.native = switch(value)?,
            "delay" => self.delay = period(value, 0.0)?,
            "duration" => self.duration = Some(period(value, 0.01)?),
            "rotate" => self.rotate = Some(period(value, 1.0)?),
            "keep" => self.keep = number(value, "a whole number, 1 or more", |&count| count > 0)?,
            "onerror" => choice(value, &[("exit", ()), ("warn", ())])?,
            "maxmemory" => {
                self.max_memory = bytes(value)
                    .filter(|&bytes| bytes >= 1 << 20)
                    .ok_or("the value must be bytes from 1m up, such as 64m or 1g")?
            }
            "file" if given.file.is_some() => return Err("file may be given only once".into()),
            "file" | "net" if given.file.is_some() || self.net.is_some() => {
                return Err("give one file or one net, and no more".into());
            }
            "net" => self.net = Some(address(value)?),
            "file" => given.file = Some(path()?),
            "format" => given.format = Some(choice(value, &[("a", Format::Text), ("b", Format::Binary)])?),
            "depth" => {
                self.depth = number::<usize>(value, "a whole number, 0 or more", |_| true)?.min(MOST_FRAMES)
            }
            "interval" => {
                let millis: u32 =
                    number(value, "a whole number of milliseconds, 1 or more", |&millis| millis > 0)?;
                self.interval = Duration::from_millis(millis.into());
            }
            "cutoff" => {
                self.cutoff = number(value, "a fraction, 0 or more, such as 0.001", |&share| share >= 0.0)?
            }
            "lineno" => self.line_numbers = switch(value)?,
            "thread" => {
                self.thread = choice(
                    value,
                    &[("y", ThreadMode::Each), ("n", ThreadMode::Ignored), ("pool", ThreadMode::Pool)],
                )?;
            }
            "doe" => self.dump_on_exit = switch(value)?,
            "force" => self.force = switch(value)?,
            "verbose" => self.verbose = switch(value)?,
            "flush" => {
                let is_sane = |&seconds: &f64| seconds == 0.0 || seconds >= 0.01;
                let seconds =
                    number(value, "a number of seconds from 0.01 up, or 0 to write only at dumps", is_sane)?;
                given.flush = Some(Duration::from_secs_f64(seconds.min(LONGEST_PERIOD.as_secs_f64())));
            }
            "vmthreads" => self.vm_threads = switch(value)?,
            "slices" => {
                self.slices =
                    number(value, "a whole number from 1 to 10000", |count| (1..=10_000).contains(count))?
            }
            "oom" => self.dump_on_oom = switch(value)?,
            "allocinterval" => self.alloc_interval = alloc_interval(value)?,
            "sampler" => {
                self.sampler = choice(
                    value,
                    &[("auto", Sampler::Auto), ("signal", Sampler::Signal), ("jvmti", Sampler::Jvmti)],
                )?;
            }
            "label" => match value.split_once(':') {
                Some((key, text)) if !key.is_empty() => self.labels.push((key.into(), text.into())),
                _ => return Err("write label=KEY:VALUE".into()),
            },
            "owner" => self.owner = Some(path()?),
            "primfields" => self.primitive_fields = switch(value)?,
            "primarrays" => self.primitive_arrays = switch(value)?,
            // The old agent's switches for Solaris, and for debugging itself.
            "msa" | "gc_okay" | "debug" | "coredump" | "errorexit" | "pause" => _ = switch(value)?,
            "logflags" | "debugflags" | "X" if value.is_empty() => {
                return Err("the value must be a number".into());
            }
            "logflags" | "debugflags" | "X" => {}
            _ => return Err(Fault::UnknownName),
        }
        Ok(())
    }

    fn complete(&mut self, given: Given) {
        let is_current = self.defaults == Defaults::Current;
        if !self.writes_profile() && self.jit.is_empty() {
            (self.cpu_samples, self.heap_sites, self.heap_dump) = (is_current, !is_current, !is_current);
        }
        let by_name = given.file.as_deref().map_or(Format::Binary, Format::for_path);
        self.format = given.format.unwrap_or(if is_current { by_name } else { Format::Text });
        self.file = given.file.unwrap_or_else(|| match self.format {
            Format::Text => "java.hprof.txt".into(),
            Format::Binary => "java.hprof".into(),
        });
        self.flush = given
            .flush
            .or(self.dump_on_exit.then_some(Duration::from_secs(1)))
            .filter(|period| !period.is_zero());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Options {
        Options::parse(text.as_bytes(), Defaults::Current).unwrap()
    }

    #[test]
    fn the_library_name_sets_the_defaults() {
        let current = parse("");
        assert!(current.cpu_samples && !current.heap_sites && !current.heap_dump);
        assert_eq!(
            (current.format, current.depth, current.file.to_str()),
            (Format::Binary, 1024, Some("java.hprof"))
        );
        let original = Options::parse(b"monitor=n", Defaults::for_library("libhprof.so")).unwrap();
        assert!(!original.cpu_samples && original.heap_sites && original.heap_dump);
        assert_eq!(
            (original.format, original.depth, original.file.to_str()),
            (Format::Text, 4, Some("java.hprof.txt"))
        );
    }

    #[test]
    fn some_defaults_follow_other_options() {
        assert_eq!(parse("file=a.TXT").format, Format::Text);
        assert_eq!(parse("file=a.txt,format=b").format, Format::Binary);
        assert_eq!(parse("doe=n").flush, None);
        assert_eq!(parse("flush=0.5,doe=n").flush, Some(Duration::from_millis(500)));
        assert_eq!(parse("flush=0").flush, None);
    }

    #[test]
    fn modes_and_labels_accumulate_and_the_last_of_other_repeats_wins() {
        let options =
            parse("heap=sites,heap=dump,depth=3,depth= +7,label=a:b:c,label=d:,allocinterval=4k,file=x=y z,");
        assert!(options.heap_sites && options.heap_dump && !options.cpu_samples);
        assert_eq!((options.depth, options.alloc_interval), (7, AllocInterval::Bytes(4096)));
        assert_eq!(options.labels, [("a".into(), "b:c".into()), ("d".into(), String::new())]);
        assert_eq!(options.file, PathBuf::from("x=y z"));
    }

    #[test]
    fn a_fault_is_named_with_its_cure() {
        for (text, expected) in [
            ("dept=3", "\"dept=3\": there is no option dept"),
            ("depth=-1", "0 or more"),
            ("interval=0", "1 or more"),
            ("flush=nan", "seconds"),
            ("thread", "y or n or pool"),
            ("allocinterval=5000m", "up to 1024m"),
            ("file=a,file=b", "only once"),
            ("file=", "needs a path"),
            (",depth=1", "one comma"),
            ("rotate=0.5", "1 seconds or more"),
            ("maxmemory=64", "from 1m up"),
            ("net=localhost", "HOST:PORT"),
            ("net=localhost:1,file=a", "one file or one net"),
            ("rotate=1m,net=localhost:1", "needs files"),
            ("cpu=samples,help", "only option"),
        ] {
            let fault = Options::parse(text.as_bytes(), Defaults::Current).unwrap_err().to_string();
            assert!(fault.contains(expected), "{text}: {fault}");
        }
    }
}
