/* Preloaded, it makes libovni seem to be release 1.10. */
void ovni_version_get(const char **version, const char **commit);

void ovni_version_get(const char **version, const char **commit)
{
	*version = "1.10.0";
	*commit = "";
}
