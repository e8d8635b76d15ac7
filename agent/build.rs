//! Sets `own_walker` on the platforms that have our own stack walker, and with it `native=y` and `heap=native`.

fn main() {
    let target =
        ["OS", "ARCH"].map(|key| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default());
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(own_walker)");
    if target == ["linux", "x86_64"] || target == ["linux", "aarch64"] {
        println!("cargo::rustc-cfg=own_walker");
    }
}
