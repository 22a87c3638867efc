# For EL8 and EL9, with EPEL and CRB (PowerTools). OpenHPC: --define 'slurm_suffix -ohpc'.
%global slurm slurm%{?slurm_suffix}

# The release of Slurm that the build is against. It is 0.00.0 where only a source RPM is made.
%global slurm_number %(awk '$2 == "SLURM_VERSION_NUMBER" { print $3 }' %{_includedir}/slurm/slurm_version.h 2>/dev/null | grep . || echo 0)
%global slurm_series %(n=%{slurm_number}; printf '%%d.%%02d' $((n >> 16)) $((n >> 8 & 255)))
%global slurm_beyond %(n=%{slurm_number}; printf '%%d.%%02d' $((n >> 16)) $(((n >> 8 & 255) + 1)))
%global slurm_version %{slurm_series}.%(echo $((%{slurm_number} & 255)))
%{!?slurm_plugin_dir:%global slurm_plugin_dir %{_libdir}/slurm}

Name:           slurm-sharedio
Version:        0.2.0
# A rebuild for a later Slurm is an upgrade.
Release:        1.slurm%{slurm_version}%{?dist}
Summary:        Safe reboots for Slurm nodes that share an InfiniBand adapter
License:        GPL-2.0-or-later
Source0:        %{name}-%{version}.tar.gz

%if 0%{?rhel} == 8
# EL8's own GCC 8 and Boost 1.66 are too old.
BuildRequires:  gcc-toolset-12-gcc-c++
BuildRequires:  gcc-toolset-12-annobin-plugin-gcc
BuildRequires:  boost1.78-devel
%else
BuildRequires:  gcc-c++ >= 11
BuildRequires:  boost-devel >= 1.74
%endif
# EPEL 8's are too old: install newer ones under a prefix, and --define 'libraries_prefix PREFIX'.
%if %{undefined libraries_prefix}
BuildRequires:  cli11-devel >= 2.1
BuildRequires:  fmt-devel >= 8.1
BuildRequires:  json-devel >= 3.9
%endif
BuildRequires:  cmake >= 3.20
BuildRequires:  libstdc++-static
BuildRequires:  munge-devel
BuildRequires:  nettle-devel
BuildRequires:  ninja-build
BuildRequires:  pkgconfig
BuildRequires:  rdma-core-devel
BuildRequires:  %{slurm}
BuildRequires:  slurm-devel%{?slurm_suffix}
BuildRequires:  sqlite-devel >= 3.24
BuildRequires:  systemd-rpm-macros
Requires:       (%{slurm} >= %{slurm_series} with %{slurm} < %{slurm_beyond})

%description
In a SharedIO tray one node holds the InfiniBand adapter and the others borrow
it. This package drains those nodes and lets their jobs finish before the first
one reboots. It also diagnoses link drops and writes topology.conf. It changes
nothing until sharediod is enabled and slurm.conf names its programs.

%package controller
Summary:        Log, link history and watch for slurm-sharedio
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description controller
The optional daemon sharedioctld, for Slurm's controller. It remembers each
reboot and link drop across the boots of nodes with no disk, and says when a
tray has lost its protection.

%package node-features
Summary:        Slurm plugin that publishes each node's SharedIO role
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       %{slurm} = %{slurm_version}

%description node-features
The plugin node_features/sharedio. Slurm's daemons do not start with a plugin
that was built for another release, so it needs exactly Slurm %{slurm_version}.

%prep
%setup -q

%build
%if 0%{?rhel} == 8
. /opt/rh/gcc-toolset-12/enable
%global boost_options -DBOOST_INCLUDEDIR=%{_includedir}/boost1.78 -DBoost_NO_BOOST_CMAKE=ON
%endif
export CXXFLAGS="%{optflags}" LDFLAGS="%{?build_ldflags}"
cmake -S . -B build -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_INSTALL_PREFIX=%{_prefix} \
  -DSLURM_PLUGIN_DIR=%{slurm_plugin_dir} -DBUILD_TESTING=OFF %{?boost_options} \
  %{?libraries_prefix:-DCMAKE_PREFIX_PATH=%{libraries_prefix}}
cmake --build build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build
install -D -m 644 conf/sharedio.conf %{buildroot}%{_sysconfdir}/slurm/sharedio.conf

%check
%{buildroot}%{_bindir}/sharedio --config conf/sharedio.conf trays

# There is no systemd_post: a preset must not turn the daemon on.
%preun
%{?systemd_preun:%systemd_preun sharediod.service sharedio-wait.service}

%postun
%{?systemd_postun_with_restart:%systemd_postun_with_restart sharediod.service}

%preun controller
%{?systemd_preun:%systemd_preun sharedioctld.service}

%postun controller
%{?systemd_postun_with_restart:%systemd_postun_with_restart sharedioctld.service}

%files
%license LICENSE
%doc %{_datadir}/doc/%{name}
%config(noreplace) %{_sysconfdir}/slurm/sharedio.conf
%{_bindir}/sharedio
%{_prefix}/sbin/sharedio-*
%{_prefix}/sbin/sharediod
%{_prefix}/libexec/sharedio
%{_prefix}/lib/systemd/system/sharedio-wait.service
%{_prefix}/lib/systemd/system/sharediod.service
%{slurm_plugin_dir}/spank_sharedio.so
%{_datadir}/%{name}
%{_datadir}/bash-completion/completions/sharedio
%{_mandir}/man[15]/sharedio*
%{_mandir}/man8/sharedio[-d]*

%files controller
%{_prefix}/sbin/sharedioctld
%{_prefix}/lib/systemd/system/sharedioctld.service
%{_mandir}/man8/sharedioctld*

%files node-features
%{slurm_plugin_dir}/node_features_sharedio.so

%changelog
* Tue Dec 29 2026 Slurmsharedio maintainers <maintainers@users.noreply.slurmsharedio.example> - 0.2.0-1
- A tray is sealed in its host's Comment before any reset, and each launch
  checks the seal.
- power and power saving carry on past a tray that fails, and see each node go
  off.
- A reboot seldom reads the job table.
- Each reason starts with a headline.
- The plugins need only the C library. sharedio-prolog serves RunInJob.
- A node finds its name as slurmd does, and expects its ports after a reboot.
- NODES takes what scontrol takes. sharedio.conf.d is read.
- sharedioctld keeps a log and the links' history, and watches the trays.
- New: log, clear, status --problems, and NODES for ports.

* Fri Dec 25 2026 Slurmsharedio maintainers <maintainers@users.noreply.slurmsharedio.example> - 0.1.0-1
- First release.
