package lab

import (
	"bytes"
	"context"
	_ "embed" // for the moto launcher
	"errors"
	"io"
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
)

//go:embed serve_moto.py
var motoLauncher string

// StartAWS starts moto, with the buckets "state" and "discovery", and points Env at it.
func (l *Lab) StartAWS() {
	l.t.Helper()
	port := l.freePorts(1)[0]
	l.AWSEndpoint = "http://" + loopback + ":" + port
	moto := l.Tool("python", l.WriteFile("serve_moto.py", motoLauncher), port).Start()
	moto.waitFor(answers(l.AWSEndpoint + "/moto-api/"))

	maps.Copy(l.Env, map[string]string{
		"AWS_ENDPOINT_URL": l.AWSEndpoint,
		"KOPS_STATE_STORE": StateStore,
		// kops's VFS has settings of its own.
		"S3_ENDPOINT":          l.AWSEndpoint,
		"S3_REGION":            Region,
		"S3_ACCESS_KEY_ID":     credential,
		"S3_SECRET_ACCESS_KEY": credential,
	})
	l.AWS = aws.Config{
		Region:       Region,
		BaseEndpoint: &l.AWSEndpoint,
		Credentials:  credentials.NewStaticCredentialsProvider(credential, credential, ""),
		HTTPClient:   direct,
	}
	for _, bucket := range []string{"state", "discovery"} {
		_, err := l.s3().CreateBucket(context.Background(), &s3.CreateBucketInput{Bucket: &bucket})
		l.check(err)
	}
	// An account has this role once anyone has used spot instances in it.
	_, err := iam.NewFromConfig(l.AWS).CreateRole(context.Background(), &iam.CreateRoleInput{
		RoleName: new("AWSServiceRoleForEC2Spot"), Path: new("/aws-service-role/spot.amazonaws.com/"),
		AssumeRolePolicyDocument: new(`{"Statement": [{"Effect": "Allow", "Principal": {"Service": "spot.amazonaws.com"}, "Action": "sts:AssumeRole"}]}`),
	})
	l.check(err)
}

// ReadS3 returns the object at an s3:// URL, and whether there is one.
func (l *Lab) ReadS3(url string) (data []byte, found bool) {
	l.t.Helper()
	bucket, key := splitS3(url)
	object, err := l.s3().GetObject(context.Background(), &s3.GetObjectInput{Bucket: &bucket, Key: &key})
	if _, missing := errors.AsType[*s3types.NoSuchKey](err); missing {
		return nil, false
	}
	l.check(err)
	defer object.Body.Close()
	data, err = io.ReadAll(object.Body)
	l.check(err)
	return data, true
}

// WriteS3 writes the object at an s3:// URL.
func (l *Lab) WriteS3(url string, data []byte) {
	l.t.Helper()
	bucket, key := splitS3(url)
	_, err := l.s3().PutObject(context.Background(), &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: bytes.NewReader(data)})
	l.check(err)
}

// DeleteS3 removes the object at an s3:// URL.
func (l *Lab) DeleteS3(url string) {
	l.t.Helper()
	bucket, key := splitS3(url)
	_, err := l.s3().DeleteObject(context.Background(), &s3.DeleteObjectInput{Bucket: &bucket, Key: &key})
	l.check(err)
}

// Instance describes an EC2 instance.
func (l *Lab) Instance(id string) ec2types.Instance {
	l.t.Helper()
	out, err := ec2.NewFromConfig(l.aws()).DescribeInstances(context.Background(), &ec2.DescribeInstancesInput{InstanceIds: []string{id}})
	l.check(err)
	return out.Reservations[0].Instances[0]
}

func (l *Lab) aws() aws.Config {
	l.t.Helper()
	l.need(l.AWSEndpoint != "", "StartAWS")
	return l.AWS
}

func (l *Lab) s3() *s3.Client {
	l.t.Helper()
	return s3.NewFromConfig(l.aws(), func(o *s3.Options) { o.UsePathStyle = true })
}

func splitS3(url string) (bucket, key string) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(url, "s3://"), "/")
	return bucket, key
}
