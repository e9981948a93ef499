# Installing and packaging; docs/install.md is the manual.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
BATSDIR ?= $(PREFIX)/lib/bats
LDCONFIG ?= /sbin/ldconfig
# Where `make dist` and `make deb` leave their file.
OUTPUT ?= $(BUILD)

# The loader finds a bare name in /usr/local/lib only through its cache.
REFRESH_LOADER = $(if $(DESTDIR),,[ "$$(id -u)" -ne 0 ] || $(LDCONFIG))
HAS_LOWDOWN = $(shell command -v lowdown)

.PHONY: man install uninstall dist deb
man: $(BUILD)/man/man1/ovnitrace.1

$(BUILD)/man/man1/ovnitrace.1: packaging/make-man-pages $(BUILD)/ovnitrace $(wildcard docs/*.md)
	packaging/make-man-pages $(BUILD)/ovnitrace docs $(BUILD)/man

install: all $(if $(HAS_LOWDOWN),man)
	install -D -m 755 -t "$(DESTDIR)$(BINDIR)" $(BUILD)/ovnitrace
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(BUILD)/libovnitrace.so
	$(if $(STAND_INS),umask 022 && cp -RP --no-preserve=mode --remove-destination \
		$(STAND_INS) "$(DESTDIR)$(LIBDIR)")
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)" include/ovnitrace.h
	install -D -m 644 -t "$(DESTDIR)$(DATADIR)/ovnitrace" scripts/ovnitrace.bash
	install -D -m 644 scripts/ovnitrace.bash "$(DESTDIR)$(BATSDIR)/ovnitrace/load.bash"
	install -D -m 644 -t "$(DESTDIR)$(DATADIR)/ovnitrace/paraver" share/paraver/*
	install -D -m 644 scripts/completion.bash \
		"$(DESTDIR)$(DATADIR)/bash-completion/completions/ovnitrace"
	install -D -m 644 LICENSE "$(DESTDIR)$(DATADIR)/doc/ovnitrace/copyright"
ifneq ($(HAS_LOWDOWN),)
	install -D -m 644 -t "$(DESTDIR)$(MANDIR)/man1" $(BUILD)/man/man1/*
	install -D -m 644 -t "$(DESTDIR)$(MANDIR)/man7" $(BUILD)/man/man7/*
else
	@echo "lowdown is not on PATH, so the man pages are left out" >&2
endif
	$(REFRESH_LOADER)

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/ovnitrace" "$(DESTDIR)$(LIBDIR)/libovnitrace.so" \
		"$(DESTDIR)$(INCLUDEDIR)/ovnitrace.h" \
		"$(DESTDIR)$(DATADIR)/bash-completion/completions/ovnitrace" \
		"$(DESTDIR)$(MANDIR)"/man1/ovnitrace.1 "$(DESTDIR)$(MANDIR)"/man[17]/ovnitrace-*.[17]
	rm -rf "$(DESTDIR)$(DATADIR)/ovnitrace" "$(DESTDIR)$(DATADIR)/doc/ovnitrace" \
		"$(DESTDIR)$(BATSDIR)/ovnitrace" "$(DESTDIR)$(LIBDIR)/ovnitrace-platforms"
	$(REFRESH_LOADER)

dist:
	@mkdir -p "$(OUTPUT)"
	git archive --prefix=ovnitrace-$(VERSION)/ -o "$(OUTPUT)/ovnitrace-$(VERSION).tar.gz" HEAD

deb: all man
	@mkdir -p "$(OUTPUT)"
	MAKE="$(MAKE)" packaging/make-deb $(VERSION) "$(OUTPUT)"
