//! Output that is far larger than its input is never held whole.

use hprofrs_model::format::tag;

use crate::Input;
use crate::maker::{Maker, u4};

const SITES: usize = 1000;
const DEPTH: usize = 1000;

/// As lists of names and lines, these stacks would take 24 MB.
#[test]
fn json_lists_a_million_frames_of_sites_in_16_mb() {
    let mut maker = Maker::new();
    (1..=SITES).for_each(|class| maker.class(class as u64, &format!("C{class}"), 0, &[], &[]));
    maker.trace(2, 1, "f", 5);
    maker.record(tag::TRACE, &[&u4(3), &u4(0), &u4(DEPTH), &2_u64.to_be_bytes().repeat(DEPTH)]);
    let rows = (1..=SITES).flat_map(|class| [&[0][..], &u4(class), &u4(3), &u4(16).repeat(4)].concat());
    maker.record(tag::ALLOC_SITES, &[&[0; 30], &u4(SITES), &Vec::from_iter(rows)]);

    let json = Input::new(&maker.file).run("ulimit -d 16000; hprofrs report input --json").succeeded().stdout;
    let [names, lines] = ["\"C1.f\"", "5"].map(|entry| [entry; DEPTH].join(","));
    assert_eq!(
        json.matches(&format!(r#""stack":[{names}],"lines":[{lines}],"live_bytes":16,"#)).count(),
        SITES
    );
}
