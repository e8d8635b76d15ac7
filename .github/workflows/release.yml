# On a tag such as v0.2.0, builds the archives and the jar, checks them, and drafts a release for a maintainer to publish.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "21"
      # The set-up for Windows takes its JDK from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
      - name: Install the toolchains
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends maven python3-venv wine wine64 gcc-mingw-w64-x86-64-win32
          rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal --target aarch64-unknown-linux-gnu,x86_64-pc-windows-gnu
          rustup default "$rust"
      - name: Check that the tag names the version
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid -p hprofrs | sed 's/.*[@#]//')"
      - run: scripts/package
      - run: scripts/check-package
      - run: scripts/check-install
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          if-no-files-found: error
          path: |
            target/dist/*.tar.gz
            target/dist/*.zip
            target/dist/*.jar
            target/dist/*.sha256

  # Apart, so that no code of the build runs with the right to write.
  draft:
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag \
            --notes "See the [changelog]($GITHUB_SERVER_URL/$GH_REPO/blob/$GITHUB_REF_NAME/CHANGELOG.md)."
