package token

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base32"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

var form = regexp.MustCompile(`^[A-Z2-7]{26,}\.([A-Z2-7]{52})$`)

func digest(certificate *x509.Certificate) string {
	sum := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(sum[:])
}

// ServerTLS shows the folder's identity, which is made at its first use.
func (f Folder) ServerTLS() (*tls.Config, error) {
	identity, err := f.identity()
	return &tls.Config{Certificates: []tls.Certificate{identity}, MinVersion: tls.VersionTLS13}, err
}

// ClientTLS trusts only the server that made the token.
func ClientTLS(token string) (*tls.Config, error) {
	match := form.FindStringSubmatch(token)
	if match == nil {
		return nil, errors.New("that is not a whole token; give the line that dshfs token new printed")
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		InsecureSkipVerify: true, // the key is checked in place of a name and an authority
		VerifyConnection: func(state tls.ConnectionState) error {
			if digest(state.PeerCertificates[0]) != match[1] {
				return errors.New("this is not the server that made the token, so the token was not sent; check the address, or get a new token")
			}
			return nil
		},
	}, nil
}

func (f Folder) identityFile() string { return filepath.Join(string(f), "identity.pem") }

func (f Folder) identity() (tls.Certificate, error) {
	path := f.identityFile()
	if _, err := os.Stat(path); err != nil {
		if err := createIdentity(path); err != nil && !errors.Is(err, os.ErrExist) {
			return tls.Certificate{}, fmt.Errorf("can't make the server's identity: %w; name another folder with --state", err)
		}
	}
	identity, err := tls.LoadX509KeyPair(path, path)
	if err != nil {
		return identity, fmt.Errorf("reading %s: %w; restore it, or delete it and make new tokens", path, err)
	}
	return identity, nil
}

func createIdentity(path string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "dshfs"}, NotBefore: time.Now(), NotAfter: time.Now().AddDate(100, 0, 0)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	return create(path, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...))
}
