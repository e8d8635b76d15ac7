//! Every class of a JDK and of Hadoop goes through the rewriter, and then through the JVM's verifier.

use hprofrs_bytecode::{ClassFile, Probes, rewrite};
use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{Jdk, hotspot, openj9s, skip, tools_dir};

use crate::warnings;

/// Gives the bytes of the classes as they were.
fn verify(jdk: &Jdk, mode: &str, jars: &str, least_classes: f64) -> Vec<Vec<u8>> {
    let (scene, what) = (Scene::default(), format!("{jdk} {mode} {jars}"));
    let options = format!("{mode},depth=1,maxmemory=1024m");
    let haste = match (jdk.is_openj9, jdk.version) {
        (true, _) => "-Xquickstart",
        // Its tables do not grow by themselves.
        (_, 8) => {
            "-XX:TieredStopAtLevel=1 -XX:MetaspaceSize=1g -XX:+UnlockExperimentalVMOptions \
             -XX:PredictedLoadedClassCount=100000 -XX:SymbolTableSize=2000003"
        }
        _ => "-XX:TieredStopAtLevel=1",
    };
    let ran = scene.run(jdk, "corpus", &options, &format!("{haste} -Xverify:all Corpus classes {jars}"));
    assert!(!ran.stdout.contains("Error"), "{what}: {}", ran.stdout);
    let (found, linked) = (ran.value("found"), ran.value("linked"));
    // The rest need a jar that is optional.
    assert!(found >= least_classes && linked >= 0.9 * found, "{what}: {linked} of {found}");
    for warning in warnings(&scene.report("java.hprof")) {
        assert!(!warning.contains("leaves out") || warning.contains("too large"), "{what}: {warning}");
    }
    let (all, mut classes) = (std::fs::read(scene.path("classes")).unwrap(), Vec::new());
    let mut rest = &all[..];
    while let Some((length, after)) = rest.split_first_chunk() {
        let class;
        (class, rest) = after.split_at(u32::from_be_bytes(*length) as usize);
        classes.push(class.to_vec());
    }
    assert_eq!(classes.len() as f64, found);
    classes
}

fn assert_written_as_read(classes: &[Vec<u8>]) {
    for bytes in classes {
        let class = ClassFile::parse(bytes).unwrap();
        assert!(class.to_bytes() == *bytes, "{}", class.name().unwrap().escape_ascii());
    }
}

/// Flips bits and cuts files short, with a fixed seed.
fn assert_damage_is_survived(classes: &[Vec<u8>]) {
    let mut state = 0x9E37_79B9_7F4A_7C15_u64;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % limit
    };
    let mut outcomes = [0; 3];
    for _ in 0..30_000 {
        let mut bytes = classes[below(classes.len())].clone();
        // The code comes last.
        let half = bytes.len() / 2;
        (0..=below(4)).for_each(|_| bytes[half + below(half)] ^= 1 << below(8));
        if below(20) == 0 {
            bytes.truncate(below(2 * half));
        }
        let mut number = |_: hprofrs_bytecode::MethodName<'_>| Some(40_000);
        let probes = if below(2) == 0 { Probes::Allocations } else { Probes::Calls(&mut number) };
        let rewritten = rewrite(&bytes, "a/Helper", probes);
        outcomes[rewritten.as_ref().map_or(0, |class| 1 + usize::from(class.left_alone.is_empty()))] += 1;
        if let Some(bytes) = rewritten.ok().and_then(|class| class.bytes) {
            ClassFile::parse(&bytes).unwrap();
        }
    }
    assert!(outcomes.iter().all(|&count| count > 1000), "refused, in part and whole: {outcomes:?}");
}

#[test]
fn java_base() {
    for jdk in hotspot(25).into_iter().chain(openj9s()) {
        let classes = verify(jdk, "cpu=times", "", 6000.0);
        assert_written_as_read(&classes);
        assert_damage_is_survived(&classes);
    }
}

#[test]
fn the_runtime_of_jdk_8() {
    let Some(jdk) = hotspot(8) else { return };
    assert_written_as_read(&verify(jdk, "heap=sites", "", 15_000.0));
}

/// On JDK 8 both kinds of probe go in, the one over the other.
#[test]
fn hadoop() {
    let jars = tools_dir().join("hadoop/jars");
    if !jars.is_dir() {
        return skip("Hadoop's jars are not installed");
    }
    let Some(jdk) = hotspot(8) else { return };
    assert_written_as_read(&verify(jdk, "cpu=times,heap=sites", &jars.display().to_string(), 30_000.0));
}
