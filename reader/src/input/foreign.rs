//! Files that people may take for hprof, and what to do with each.

use memchr::memmem::find;

const OLD_PPROF: &str = "one of pprof's older formats; convert it with `go tool pprof -proto`";
const SIGNATURES: &[(&[u8], &str)] = &[
    (b"// Version: ", "an OpenJ9 classic heap dump; open it in IBM HeapAnalyzer, or dump with opts=PHD"),
    (b"0SECTION", "an OpenJ9 javacore file, which is a thread dump; read it as text"),
    (b"nBpRoFiLeR", "a VisualVM or NetBeans snapshot; open it in VisualVM"),
    (b"PERFILE2", "a Linux perf recording; open it with `perf report`"),
    (b"heap profile: ", OLD_PPROF),
    (b"--- heapz ", OLD_PPROF),
    (b"--- contention", OLD_PPROF),
    (b"\0\0\0\0\0\0\0\0\x03\0\0\0\0\0\0\0", OLD_PPROF),
    (b"JOB \"", "a profile of a Haskell program; open it with hp2ps"),
    (b"\x7fELF", "an ELF program, library or core dump; `jhsdb jmap --binaryheap` gets hprof from a core"),
    (b"\xca\xfe\xba\xbe", "a Java class file"),
    (b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive; unpack it first"),
    (b"\x04\x22\x4d\x18", "compressed with LZ4; use `lz4 -dc FILE | hprofrs COMMAND -`"),
    (b"\x89LZO\0", "compressed with LZO; use `lzop -dc FILE | hprofrs COMMAND -`"),
    (b"version https://git-lfs", "a Git LFS pointer; fetch the file with `git lfs pull`"),
    (b"ROOT 0 (kind=", "a heap dump's body, which a killed JVM left in a .TMP file without its header"),
    (b"%PDF-", "a PDF document"),
    (b"\x89PNG", "a PNG image"),
];

/// Completes the sentence "This is ...", for a file with a signature.
pub fn by_signature(head: &[u8]) -> Option<&'static str> {
    let known = SIGNATURES.iter().find(|(signature, _)| head.starts_with(signature));
    known.map(|entry| entry.1)
}

/// What kind of text this is, for text in which a profile might still have followed.
pub fn by_look(head: &[u8]) -> Option<&'static str> {
    let head = head.trim_ascii_start();
    let first_line = head.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii_end();
    let ends_in_count = first_line.rsplit(|&byte| byte == b' ').next()?.iter().all(u8::is_ascii_digit);
    if find(head, b"Full thread dump").is_some() {
        Some("a thread dump; the agent writes its profile to the path in file=, not to standard output")
    } else if head.starts_with(b"{") {
        Some("JSON")
    } else if ends_in_count && first_line.contains(&b';') && !first_line.contains(&0) {
        Some("text that starts like folded stacks, though most of its lines are no stack with a count")
    } else {
        None
    }
}

pub fn is_web_page(head: &[u8]) -> bool {
    let start = head.trim_ascii_start();
    ["<!doctype html", "<html"]
        .iter()
        .any(|tag| start.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag.as_bytes())))
}
