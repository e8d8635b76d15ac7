//! The output of `yarn logs` in each Hadoop's framing. The tests on a real cluster cover only the latest.

use std::io::Write;

use hprofrs_model::Fact;
use hprofrs_reader::Survey;

use crate::binary::small_profile;
use crate::support::*;
use crate::text::{PROFILE, assert_is_the_profile};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Style {
    Hadoop26,
    Hadoop27,
    Aggregated,
    Local,
}
use Style::*;

const STYLES: [Style; 4] = [Hadoop26, Hadoop27, Aggregated, Local];
const CHATTER: &str = "15/01/05 09:30:00 INFO client.RMProxy: Connecting to ResourceManager\n";

fn id(number: usize) -> String {
    format!("container_e17_1420000000000_0001_01_{number:06}")
}

/// The logs of one container, each cut to `size` as `-size` does.
fn framed(style: Style, container: Option<&str>, logs: &[(&str, &[u8])], size: usize) -> Vec<u8> {
    let mut out = Vec::new();
    let heading =
        container.map(|id| format!("Container: {id} on node7{}8041", if style == Local { ':' } else { '_' }));
    let rule = "=".repeat(heading.as_ref().map_or(0, String::len));
    if let (Some(heading), Hadoop26 | Hadoop27) = (&heading, style) {
        write!(out, "\n\n{heading}\n{rule}==\n").unwrap();
    }
    for (name, body) in logs {
        let (length, stars) = (body.len(), "*".repeat(name.len() + 65));
        if let (Some(heading), Aggregated | Local) = (&heading, style) {
            let kind = if style == Local { "LOCAL" } else { "AGGREGATED" };
            write!(out, "{heading}\nLogAggregationType: {kind}\n{rule}\n").unwrap();
        }
        let (time, contents) = match style {
            Hadoop26 | Hadoop27 => ("Log Upload Time", "Log Contents"),
            Aggregated | Local => ("LogLastModifiedTime", "LogContents"),
        };
        write!(
            out,
            "LogType:{name}\n{time}:Mon Jan 05 09:31:00 +0000 2015\nLogLength:{length}\n{contents}:\n"
        )
        .unwrap();
        out.extend(&body[..length.min(size)]);
        out.extend(
            match style {
                Hadoop26 => "\n".to_owned(),
                Hadoop27 => format!("End of LogType:{name}\n\n"),
                Aggregated => format!("\nEnd of LogType:{name}\n{stars}\n\n"),
                Local => format!(
                    "End of LogType:{name}.This log file belongs to a running container\n{stars}\n\n\n"
                ),
            }
            .bytes(),
        );
    }
    out
}

/// A binary profile that quotes the framing, and then goes on for `padding` bytes.
fn quoting_profile(padding: usize) -> Vec<u8> {
    let mut text = b"12345678\nEnd of LogType:profile.out\n\nLogType:x\nLogLength:3\nLogContents:\n".to_vec();
    text.resize(text.len() + padding, b'\n');
    [&small_profile()[..], &[1, 0, 0, 0, 0], &(text.len() as u32).to_be_bytes(), &text].concat()
}

/// Three containers: one with no profile, one with this one, and one with text under another name.
fn job(style: Style, has_headers: bool, profile: &[u8], size: usize) -> Vec<u8> {
    let container = |number, logs: &[(&str, &[u8])]| {
        framed(style, has_headers.then(|| id(number)).as_deref(), logs, size)
    };
    let syslog: (&str, &[u8]) = ("syslog", b"Container: nobody on nothing\nno newline");
    [
        CHATTER.as_bytes().to_vec(),
        container(1, &[("stderr", b""), syslog]),
        container(2, &[syslog, ("profile.out", profile), ("stdout", b"")]),
        container(3, &[("cpu.log", PROFILE.as_bytes())]),
        CHATTER.as_bytes().to_vec(),
    ]
    .concat()
}

type Extracted = (Option<String>, Vec<u8>);

/// The same must come of a file and of a stream.
fn extract(logs: &[u8]) -> (Vec<Extracted>, Survey) {
    let [(from_file, survey), (from_stream, _)] = [logs, &gzip(logs)].map(|input| {
        scan(input, |found| {
            let mut bytes = Vec::new();
            (found.copy_to(&mut bytes).unwrap().origin.container, bytes)
        })
    });
    assert!(from_file == from_stream);
    (from_file, survey)
}

#[test]
fn every_framing_gives_each_profile_byte_for_byte() {
    for style in STYLES {
        for (has_headers, padding) in [(true, 0), (false, 0), (true, 300_000)] {
            let profile = quoting_profile(padding);
            let (profiles, survey) = extract(&job(style, has_headers, &profile, usize::MAX));
            let container = |number| has_headers.then(|| id(number));
            assert!(profiles == [(container(2), profile), (container(3), PROFILE.into())], "{style:?}");
            let expected = has_headers.then_some("1 of 3 containers had no profile");
            assert_eq!(survey.warnings(), expected.as_slice(), "{style:?}");
        }
    }
}

#[test]
fn what_a_kill_has_left_of_a_rewrite_or_a_dump_is_read_only_by_name() {
    const SCRATCH: &str = ".hprofrs-ab63f39b3ab62504.tmp";
    const DUMP: &str = ".hprofrs-cac5f8da928e583c.dumping/heap.hprof";
    let profile = small_profile();
    let logs = [(SCRATCH, &profile[..profile.len() / 2]), ("profile.out", &profile)];
    for style in STYLES {
        let (profiles, survey) = extract(&framed(style, Some(&id(1)), &logs, usize::MAX));
        assert!(profiles == [(Some(id(1)), profile.clone())] && survey.warnings().is_empty(), "{style:?}");
    }
    let folder = tempfile::tempdir().unwrap();
    logs.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    std::fs::create_dir(folder.path().join(DUMP).parent().unwrap()).unwrap();
    std::fs::write(folder.path().join(DUMP), &profile[..profile.len() / 2]).unwrap();
    for (input, expected) in [("", "profile.out"), (SCRATCH, SCRATCH), (DUMP, DUMP)] {
        let mut read = Vec::new();
        let note = |found: hprofrs_reader::Found<'_, '_>| {
            read.push(found.origin.path.clone());
            Ok::<(), ()>(())
        };
        hprofrs_reader::Scanner::default().scan(&[folder.path().join(input)], note).unwrap();
        assert_eq!(read, [folder.path().join(expected)]);
    }
}

#[test]
fn a_trailer_quoted_far_from_the_end_does_not_end_a_stream() {
    let profile = quoting_profile(33 << 20);
    let (profiles, _) = extract(&job(Aggregated, true, &profile, usize::MAX));
    assert!(profiles == [(Some(id(2)), profile), (Some(id(3)), PROFILE.into())]);
}

#[test]
fn a_trailer_is_found_across_the_edge_of_the_buffer() {
    let before_edge = (128 << 10) - 700;
    let profile = [PROFILE.as_bytes(), &[b'\n'; 140_000]].concat();
    for size in (before_edge..before_edge + 800).step_by(13) {
        let (profiles, _) = extract(&framed(Aggregated, Some(&id(2)), &[("profile.out", &profile)], size));
        assert!(profiles[0].1 == profile[..size], "{size}");
    }
}

#[test]
fn a_log_cut_by_size_does_not_swallow_the_next() {
    for style in [Hadoop27, Aggregated, Local] {
        let profile = small_profile();
        let logs = job(style, true, &profile, 200);
        let expected =
            [(Some(id(2)), profile[..200].to_vec()), (Some(id(3)), PROFILE.as_bytes()[..200].to_vec())];
        assert_eq!(extract(&logs).0, expected, "{style:?}");
        assert_told(
            &logs,
            &format!("only 200 of {} bytes are here: cut by `yarn logs -size`", profile.len()),
        );
    }
    // A negative size keeps the end.
    let mut tail = small_profile();
    tail.rotate_right(100);
    assert_told(
        &framed(Aggregated, Some(&id(2)), &[("profile.out", &tail)], 100),
        "profile.out, which was cut by",
    );
}

#[test]
fn logs_that_end_early_say_so() {
    for style in STYLES {
        let logs = job(style, true, &small_profile(), usize::MAX);
        let start = logs.windows(12).position(|window| window == b"JAVA PROFILE").unwrap();
        assert_told(&logs[..start + 100], "the input ends after 100 of this log's");
        assert_told(&logs[..start - 20], "header is not whole");
        survives_mutation(&logs, 4);
    }
}

#[test]
fn a_conversion_to_text_spares_only_text_profiles() {
    for style in STYLES {
        let lossy = String::from_utf8_lossy(&job(style, true, &small_profile(), usize::MAX)).into_owned();
        let crlf = lossy.replace('\n', "\r\n");
        for converted in [lossy.as_bytes(), crlf.as_bytes(), &utf16(&crlf, u16::to_le_bytes)] {
            assert_told(converted, "destroyed by a conversion to text");
            let (profiles, _) = parse_all(converted);
            assert_eq!((profiles.len(), &profiles[0].problems), (1, &vec![]), "{style:?}");
            assert_is_the_profile(&profiles[0].profile);
        }
    }
}

#[test]
fn copies_of_a_log_share_a_run_id_and_the_longer_is_later() {
    let copy =
        |style, number, body: &[u8]| framed(style, Some(&id(number)), &[("profile.out", body)], usize::MAX);
    let (short, long) = (small_profile(), quoting_profile(0));
    let (profiles, _) = parse_all(
        &[copy(Local, 2, &long), copy(Aggregated, 2, &short), copy(Aggregated, 3, &short)].concat(),
    );
    let [local, aggregated, other] = [0, 1, 2].map(|index| &profiles[index].profile.runs[0]);
    assert!(local.id.is_some() && local.id == aggregated.id && local.id != other.id);
    assert!(local.sequence > aggregated.sequence);
    assert_eq!((other.fact(Fact::Container), other.fact(Fact::Host)), (Some(id(3).as_str()), Some("node7")));
}

#[test]
fn logs_without_a_profile_name_the_setting() {
    for container in [Some(id(1).as_str()), None] {
        assert_told(
            &framed(Hadoop27, container, &[("stdout", b"hello\n")], usize::MAX),
            "mapreduce.task.profile=true",
        );
    }
}
