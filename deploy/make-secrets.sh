#!/bin/sh
# Write Dask's certificates and the passwords to a new folder, by default deploy/secrets.
set -eu
folder=${1:-$(dirname "$0")/secrets}
if [ -e "$folder" ]; then
    echo "Error: $folder exists, and a running stack may need it. Remove it, or name another folder." >&2
    exit 2
fi
umask 077
mkdir "$folder"
cd "$folder"

certificate() {
    if ! said=$(openssl req -x509 -config /dev/null -days 825 -nodes \
        -newkey ec -pkeyopt ec_paramgen_curve:P-256 "$@" 2>&1); then
        printf '%s\nError: no certificate was made. Install OpenSSL 3.\n' "$said" >&2
        exit 1
    fi
}
certificate -subj "/CN=scheffe authority" -keyout ca.key -out ca.pem \
    -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign
certificate -subj /CN=scheffe -keyout dask.key -out dask.crt -CA ca.pem -CAkey ca.key \
    -addext basicConstraints=critical,CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth
cat dask.key dask.crt >dask.pem
# With the authority's key gone, no other certificate can be signed.
rm ca.key dask.key dask.crt
# A container's user must read these two where they are mounted. Here the folder keeps others out.
chmod 644 ca.pem dask.pem

prefect=admin:$(openssl rand -hex 24)
database=$(openssl rand -hex 24)
cat >client.env <<END
PREFECT_API_AUTH_STRING=$prefect
END
cat >server.env <<END
PREFECT_SERVER_API_AUTH_STRING=$prefect
PREFECT_SERVER_DATABASE_CONNECTION_URL=postgresql+asyncpg://prefect:$database@postgres:5432/prefect
END
cat >postgres.env <<END
POSTGRES_PASSWORD=$database
END
