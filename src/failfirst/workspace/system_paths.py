"""The parts of the host that a sandboxed command may always read."""

import glob

SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store")
_IN_ETC = (
    *("alternatives", "ca-certificates", "fonts", "group", "hosts", "ld.so.*", "localtime"),
    *("mime.types", "nsswitch.conf", "os-release", "passwd", "pki/ca-trust", "pki/tls/certs"),
    *("protocols", "services", "ssl/certs", "ssl/openssl.cnf", "timezone"),
)


def system_settings() -> list[str]:
    """Return the files and folders of /etc that ordinary programs need. None holds a secret."""
    return [path for pattern in _IN_ETC for path in glob.glob(f"/etc/{pattern}")]
