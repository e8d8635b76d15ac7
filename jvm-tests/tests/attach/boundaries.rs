//! Other users and containers. These tests need root.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use hprofrs_jvm_tests::Scene;
use hprofrs_test_support::{Jdk, finish, hotspot, hprofrs, jdks, openj9s, skip_optional, workspace};

use crate::{Target, assert_refused};

/// Ids that no account has.
const USER: u32 = 61_001;
const STRANGER: u32 = 61_002;

fn can_make_containers() -> bool {
    let can = Command::new("unshare").args(["-pmif", "true"]).output().is_ok_and(|it| it.status.success());
    if !can {
        skip_optional("making namespaces takes root");
    }
    can
}

/// A scene that all may enter, with the classes and the command in it.
fn public_scene(jdk: &Jdk) -> Scene {
    let (scene, classes) = (Scene::default(), jdk.compile(&workspace().join("jvm-tests/programs/cpu")));
    finish(Command::new("cp").arg("-r").arg(classes).arg(scene.path("classes"))).succeeded();
    fs::copy(hprofrs().get_program(), scene.path("hprofrs")).unwrap();
    finish(Command::new("chmod").args(["-R", "a+rX"]).arg(scene.folder())).succeeded();
    scene
}

/// `USER`'s JVM as PID 1, with its own mounts, IPC and network, and a read-only root that has only the system's
/// programs, the JDK, the scene as `/app`, and a tmpfs with each of these folders' options.
fn container(jdk: &Jdk, writable: &str) -> Target {
    const SCRIPT: &str = r#"
        mkdir root; mount -t tmpfs -o mode=755 none root; cd root
        mkdir -p app proc dev tmp old
        for folder in /bin /lib /lib64 /usr /etc; do
            if [ -e $folder ]; then mkdir .$folder; mount --bind $folder .$folder; fi
        done
        prefix=$(dirname "$(dirname "$1")"); mkdir -p ".$prefix"
        if [ "$prefix" = / ]; then mkdir -p ".$1"; prefix=$1; fi
        mount --bind "$prefix" ".$prefix"
        mount --bind .. app; mount -t proc none proc; mount --bind /dev dev
        for place in $2; do mkdir -p ".${place%:*}"; mount -t tmpfs -o "${place#*:}" none ".${place%:*}"; done
        perl -e 'socket(S, 2, 2, 0); ioctl(S, 0x8914, $up = pack("a16 s x22", "lo", 1)) or die "loopback: $!"'
        pivot_root . old; cd /; umount -l old; mount -o remount,ro /
        exec setpriv --reuid "$3" --regid "$3" --clear-groups env -i "$1/bin/java" -cp /app/classes Service split
    "#;
    let scene = public_scene(jdk);
    let mut unshare = Command::new("unshare");
    unshare.args(["-pminf", "--kill-child", "sh", "-ec", SCRIPT, "sh"]).arg(jdk.home.canonicalize().unwrap());
    let mut target = Target::of(unshare.args([writable, &USER.to_string()]), scene);
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", target.pid)).unwrap();
    target.pid = children.trim().parse().expect("one child");
    target
}

#[test]
fn root_reaches_pid_1_of_a_read_only_container_and_gets_the_file_back() {
    if !can_make_containers() {
        return;
    }
    for jdk in [8, 21].into_iter().filter_map(hotspot).chain(openj9s()) {
        let target = container(jdk, "/tmp:mode=1777");
        let attach = target.attach("-d 0.5 -o back.hprof").succeeded();
        assert!(attach.stdout.contains("Service.split"), "{jdk}: {attach:?}");
        assert_eq!(target.scene.report("back.hprof")["runs"][0]["facts"]["pid"], "1", "{jdk}");
        assert_eq!(fs::metadata(target.scene.path("back.hprof")).unwrap().uid(), 0, "{jdk}");

        // The container's /tmp goes with it.
        let last = target.begin("-d 1h -o last.hprof");
        target.jvm.wait().succeeded();
        last.wait().succeeded();
        assert_eq!(target.scene.report("last.hprof")["runs"][0]["facts"]["ended"], "exit", "{jdk}");
    }
}

#[test]
fn a_noexec_or_read_only_tmp_is_named() {
    let Some(jdk) = hotspot(21).filter(|_| can_make_containers()) else { return };
    let target = container(jdk, "/tmp:noexec,mode=1777 /volume:mode=1777");
    assert_refused(target.attach("-d 1"), "/tmp: it is mounted noexec");
    target.attach("-d 0.05 --scratch /volume").succeeded();
    target.end();
    let target = container(jdk, "/var/tmp:mode=1777");
    assert_refused(target.attach("-d 1"), "cannot write to its /tmp");
    target.end();
}

#[test]
fn the_list_has_only_the_users_own_jvms_and_no_arguments() {
    let Some(jdk) = hotspot(21).filter(|_| can_make_containers()) else { return };
    let target = container(jdk, "/tmp:mode=1777");
    let list = |user: u32| {
        let mut inside = Command::new("nsenter");
        inside.args([
            "-t",
            &target.pid.to_string(),
            "-p",
            "-m",
            "-S",
            &user.to_string(),
            "-G",
            &user.to_string(),
        ]);
        finish(inside.args(["/app/hprofrs", "attach"])).succeeded()
    };
    for user in [0, USER] {
        let listed = list(user).stdout;
        let row: Vec<&str> = listed.lines().last().unwrap().split_whitespace().collect();
        assert_eq!((&row[..3], row.last()), (&["1", "61001", "HotSpot"][..], Some(&"Service")), "{listed}");
    }
    let of_stranger = list(STRANGER);
    assert!(
        of_stranger.stdout.is_empty() && of_stranger.stderr.contains("no JVM of yours"),
        "{of_stranger:?}"
    );

    // Its own user needs no privilege to reach it from outside.
    finish(as_user(&target, USER).args(["-d", "0.05"])).succeeded();
    target.end();
}

fn as_user(target: &Target, user: u32) -> Command {
    let mut command = Command::new(target.scene.path("hprofrs"));
    command
        .uid(user)
        .gid(user)
        .current_dir("/")
        .env_remove("TMPDIR")
        .args(["attach", &target.pid.to_string()]);
    command
}

#[test]
fn another_users_jvm_is_open_to_that_user_and_root_only() {
    let is_public = |jdk: &&Jdk| {
        let home = jdk.home.canonicalize().unwrap();
        home.ancestors().all(|folder| fs::metadata(folder).unwrap().mode() & 1 == 1)
    };
    let public: Vec<&Jdk> = jdks(8).into_iter().filter(is_public).filter(|_| can_make_containers()).collect();
    if public.is_empty() {
        skip_optional("no JDK that other users can run");
    }
    for jdk in public {
        let scene = public_scene(jdk);
        fs::set_permissions(scene.folder(), Permissions::from_mode(0o1777)).unwrap();
        let mut java = Command::new(jdk.home.canonicalize().unwrap().join("bin/java"));
        java.uid(USER).gid(USER).env_clear().env("TMPDIR", scene.folder());
        // OpenJ9 keeps its attach folder there too, apart from those of other JVMs.
        let target = Target::of(java.args(["-cp", "classes", "Service", "split"]), scene);
        assert_refused(finish(&mut as_user(&target, STRANGER)), "belongs to another user, 61001");
        assert!(target.attach("-d 0.5").succeeded().stdout.contains("Service.split"), "{jdk}");
        finish(as_user(&target, USER).args(["-d", "0.05"])).succeeded();
        let ours = fs::metadata(target.scene.path("hprofrs-61001")).unwrap();
        assert_eq!((ours.uid(), ours.mode() & 0o777), (USER, 0o700), "{jdk}");
        target.end();
    }
}
