# Packs a binary that is already built: run `packaging/build rpm`. It uses no macro of one distribution.

%global units jobsizer-local.service jobsizer-feed.service jobsizer-apply.service
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none
# A payload that every release of rpm can unpack.
%global _binary_payload w6.gzdio

Name: jobsizer
Version: %{jobsizer_version}
Release: 1
Summary: Right-sizes batch jobs from their completion records
License: Apache-2.0

%description
jobsizer learns from a schedd's history what its jobs really use, and edits the
requests of idle jobs so that more of them fit the pool. The service
jobsizer-local starts as a dry run.

%install
cd "%{_sourcedir}"
install -D -m 755 "%{jobsizer_binary}" "%{buildroot}/usr/bin/jobsizer"
install -D -m 644 -t "%{buildroot}/etc/jobsizer" config/local.toml
install -D -m 644 -t "%{buildroot}/usr/lib/systemd/system" config/systemd/*.service
install -D -m 644 -t "%{buildroot}/usr/share/doc/jobsizer" README.md CHANGELOG.md
install -D -m 644 -t "%{buildroot}/usr/share/doc/jobsizer/docs" docs/*.md
install -D -m 644 -t "%{buildroot}/usr/share/doc/jobsizer/examples" config/jobsizer.toml
install -D -m 644 -t "%{buildroot}/usr/share/licenses/jobsizer" LICENSE

%post
if [ -d /run/systemd/system ]; then systemctl daemon-reload || :; fi

%preun
# $1 is the number of versions that stay installed: 0 for a removal, and 1 for an upgrade.
if [ "$1" -eq 0 ] && [ -d /run/systemd/system ]; then systemctl disable --now %{units} || :; fi

%postun
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    if [ "$1" -ge 1 ]; then systemctl try-restart %{units} || :; fi
fi

%files
/usr/bin/jobsizer
/usr/lib/systemd/system/jobsizer-*.service
%dir /etc/jobsizer
%config(noreplace) /etc/jobsizer/local.toml
%doc /usr/share/doc/jobsizer
%license /usr/share/licenses/jobsizer
