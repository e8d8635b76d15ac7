//! The temporary files that a kill leaves.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, chown, symlink};

use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::hotspot;

#[test]
fn the_next_start_removes_what_is_ours_and_abandoned_and_nothing_else() {
    let (Some(jdk), scene) = (hotspot(21), Scene::default()) else { return };
    for folder in [".hprofrs-dead.dumping", ".hprofrs-live.dumping", "folder"] {
        fs::create_dir(scene.path(folder)).unwrap();
        fs::write(scene.path(folder).join("heap.hprof"), "").unwrap();
    }
    for file in [".hprofrs-dead.tmp", ".hprofrs-live.tmp", ".hprofrs-notes", ".hprofrs-strange.tmp"] {
        fs::write(scene.path(file), "").unwrap();
    }
    symlink("folder", scene.path(".hprofrs-link.dumping")).unwrap();
    let live =
        [".hprofrs-live.dumping", ".hprofrs-live.tmp"].map(|name| File::open(scene.path(name)).unwrap());
    live.iter().for_each(|file| file.lock().unwrap());
    let mut kept = scene.file_names();
    // Only root can give a file away.
    let stranger = scene.folder().metadata().unwrap().uid() + 1;
    let is_strangers = chown(scene.path(".hprofrs-strange.tmp"), Some(stranger), None).is_ok();
    kept.retain(|name| !name.contains("dead") && (is_strangers || !name.contains("strange")));
    kept.push("java.hprof".into());

    scene.run(jdk, "cpu", "", "Ends return");
    assert_eq!(scene.file_names(), kept);
    assert!(scene.path("folder/heap.hprof").exists());
}
