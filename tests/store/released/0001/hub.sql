BEGIN TRANSACTION;
CREATE TABLE account_links (
	agent TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	sealed TEXT NOT NULL, 
	busy_until DOUBLE NOT NULL, 
	PRIMARY KEY (agent, owner)
);
CREATE TABLE actions (
	id TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	asker TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	arguments TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	summary TEXT NOT NULL, 
	role TEXT, 
	state TEXT NOT NULL, 
	decided_by TEXT, 
	expires DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "actions" VALUES('01a2d6e0f13c74ff3e74736fc72302b3','refunds','b2756a73d8f2fff8833094e20e8f1c86','01a2d6e0f13c116b86d9bdc09cfc87ff','refund','{"order":7,"reason":"Zu klein"}','6a6e637de9f3e63bde78f2792934962c0e649a26b36f683aeb7e474ed8be0c2c','Refund an order.',NULL,'approved','b2756a73d8f2fff8833094e20e8f1c86',1.79898779577248311045e+09);
INSERT INTO "actions" VALUES('01a2d6e0f1556eab50df9b12591207f4','refunds','b2756a73d8f2fff8833094e20e8f1c86','01a2d6e0f1555b8fbc3575861c87200a','refund','{"order":7,"reason":"Zu klein"}','6a6e637de9f3e63bde78f2792934962c0e649a26b36f683aeb7e474ed8be0c2c','Refund an order.',NULL,'pending',NULL,1.79898779579787087439e+09);
CREATE TABLE agents (
	id TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	name TEXT NOT NULL, 
	entry TEXT NOT NULL, 
	created DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "agents" VALUES('01a2d6e0f10273655f0cac547e2979f4','shop','parcel-desk','ls7HSO5HgZts-oRJCIRetWUh6NACvBcSJ3UrDhQ6vC3U9ob0ybDPH6KaeGoESTgBOEii5SZZwqi3uZ-LwxFpRWzFh4aFRhQRnAGNvSruk9kHxhZLD-vw366ebp5CH62PaWjHxPFRyGp-EA-DM9bRzQvd0zAL4d71L3K8dXHQqW5M5aXuVh3Hdpx_1DzxeM6_wjuXvhD-13iqZIHL65Vr7taGrDuWEbp1ePgtj8k-oex5n8ZyhP1QuvKv3bOI_7_4xZsFgqG-wvGWywVrIFDE2G47j4ZUF1f09fEKoweWAioAvXLADcVdx1ElnPUvy6bmYNZaTEuGOKNq6pvJONUT1HqQAylJMvEtMlXSTtHoUZ_4pzF3HhOH6muLIuSfbmB_hd-MSRzgE4D8JMaq3-mcCfA-zGUjXTcUl2aZ7U9eJsfnriV-wQ2ceQNjbFPIJzTYhiJk9XH3IFtgCaR6P4NCDNguSaUDrjI8RA55n0uMyF3kmnfsCl1lqgw=',1.79890139572462773318e+09);
CREATE TABLE approvals (
	id TEXT NOT NULL, 
	thread_id TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	user_id TEXT NOT NULL, 
	role TEXT, 
	code TEXT NOT NULL, 
	shown TEXT NOT NULL, 
	held TEXT NOT NULL, 
	state TEXT NOT NULL, 
	expires DOUBLE NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(thread_id) REFERENCES threads (id) ON DELETE CASCADE
);
INSERT INTO "approvals" VALUES('90def8c1458d34ee1c2514621c48c1d3','01a2d6e0f1390c8a8b99313ca19ae6be','shop','01a2d6e0ef6986dae51b1fe1afb8b698',NULL,'QKE7UJ','{"id":"90def8c1458d34ee1c2514621c48c1d3","tool":"refund","arguments":{"order":7,"reason":"Zu klein"},"digest":"6a6e637de9f3e63bde78f2792934962c0e649a26b36f683aeb7e474ed8be0c2c","summary":"Refund an order.","expires_at":1798987795.772483,"role":null,"agent":"refunds","code":"QKE7UJ"}','[{"id":"01a2d6e0ef6986dae51b1fe1afb8b698","tenant":"shop","email":"admin@example.com","role":"admin","key_id":"01a2d6e0ef6c751f1d9b548c5b33f941","attributes":{}},{"agent_key":"4fdc1db8ceef1064f9b8aa6f","context_id":"01a2d6e0f13c28b4824de88f1f4febbc","task_id":"01a2d6e0f13c116b86d9bdc09cfc87ff","action_id":"01a2d6e0f13c74ff3e74736fc72302b3","digest":"6a6e637de9f3e63bde78f2792934962c0e649a26b36f683aeb7e474ed8be0c2c"}]','approved',1.79898779577248311045e+09);
INSERT INTO "approvals" VALUES('6579a2074bbd14f903d888dd29b7ff06','01a2d6e0f15394a9af91a6fcf77cc490','shop','01a2d6e0ef6986dae51b1fe1afb8b698',NULL,'47CVTH','{"id":"6579a2074bbd14f903d888dd29b7ff06","tool":"refund","arguments":{"order":7,"reason":"Zu klein"},"digest":"6a6e637de9f3e63bde78f2792934962c0e649a26b36f683aeb7e474ed8be0c2c","summary":"Refund an order.","expires_at":1798987795.7978709,"role":null,"agent":"refunds","code":"47CVTH"}','[{"id":"01a2d6e0ef6986dae51b1fe1afb8b698","tenant":"shop","email":"admin@example.com","role":"admin","key_id":"01a2d6e0ef6c751f1d9b548c5b33f941","attributes":{}},{"agent_key":"4fdc1db8ceef1064f9b8aa6f","context_id":"01a2d6e0f155336397e09f3fdf03e013","task_id":"01a2d6e0f1555b8fbc3575861c87200a","action_id":"01a2d6e0f1556eab50df9b12591207f4","digest":"6a6e637de9f3e63bde78f2792934962c0e649a26b36f683aeb7e474ed8be0c2c"}]','pending',1.79898779579787087439e+09);
CREATE TABLE audit (
	id TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	actor TEXT NOT NULL, 
	action TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	details TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES('01a2d6e0ef6bdcf8e0e429c815a1b382','shop',1.79890139530712890626e+09,'operator','user.added','admin@example.com','{"role":"admin","attributes":{}}');
INSERT INTO "audit" VALUES('01a2d6e0ef6c1edc8e4763e8ea10b5e9','shop',1.79890139530846452711e+09,'operator','key.created','01a2d6e0ef6c751f1d9b548c5b33f941','{"name":"","user":"admin@example.com"}');
INSERT INTO "audit" VALUES('01a2d6e0ef9cc877dc7ca658ac02b773','shop',1.79890139535685396193e+09,'admin@example.com','user.invited','admin@example.com','{}');
INSERT INTO "audit" VALUES('01a2d6e0f0f3aa12cf734c07f7de13ee','shop',1.79890139569902515409e+09,'admin@example.com','password.set','admin@example.com','{}');
INSERT INTO "audit" VALUES('01a2d6e0f0f308c11459a8f78ffb2fa6','shop',1.7989013956994221211e+09,'admin@example.com','session.opened','admin@example.com','{"method":"password","address":"127.0.0.1"}');
INSERT INTO "audit" VALUES('01a2d6e0f10dc9abcfe59b41705a913b','shop',1.79890139572576165201e+09,'admin@example.com','agent.added','parcel-desk','{"id":"01a2d6e0f10273655f0cac547e2979f4","url":"http://127.0.0.1:18431","endpoint":"http://127.0.0.1:18431/rpc","auth":"bearer","name":"parcel-desk","share":null,"roles":[],"owners":[],"auto_route":true,"enabled":true}');
INSERT INTO "audit" VALUES('01a2d6e0f117c692ac18d61b43e01208','shop',1.7989013957357466221e+09,'admin@example.com','budget.set','shop','{"tokens":1000000}');
INSERT INTO "audit" VALUES('01a2d6e0f125533a7bca0ca7763743c9','shop',1.79890139574961757662e+09,'admin@example.com','user.added','clerk@example.com','{"role":"clerk","attributes":{"region":"east, west"}}');
INSERT INTO "audit" VALUES('01a2d6e0f128c963ac4f8de41b951ac3','shop',1.798901395752790451e+09,'admin@example.com','user.invited','clerk@example.com','{}');
INSERT INTO "audit" VALUES('01a2d6e0f1469ef75aca4018e12603c1','shop',1.79890139578263020519e+09,'admin@example.com','approval.approved','90def8c1458d34ee1c2514621c48c1d3','{"agent":"refunds","tool":"refund","digest":"6a6e637de9f3e63bde78f2792934962c0e649a26b36f683aeb7e474ed8be0c2c","asked_by":"admin@example.com"}');
CREATE TABLE bookmarks (
	"key" TEXT NOT NULL, 
	mark TEXT NOT NULL, 
	trail TEXT NOT NULL, 
	thread_id TEXT NOT NULL, 
	claimed BOOLEAN NOT NULL, 
	PRIMARY KEY ("key", mark), 
	FOREIGN KEY(thread_id) REFERENCES threads (id) ON DELETE CASCADE
);
CREATE TABLE buckets (
	name TEXT NOT NULL, 
	full_at DOUBLE NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "buckets" VALUES('changes and tests of agents
key
shop
01a2d6e0ef6c751f1d9b548c5b33f941',1.79890139532944345478e+09);
INSERT INTO "buckets" VALUES('changes and tests of agents
tenant
shop
all',1.79890139528444361685e+09);
INSERT INTO "buckets" VALUES('changes and tests of agents
user
shop
01a2d6e0ef6986dae51b1fe1afb8b698',1.79890139530444359778e+09);
INSERT INTO "buckets" VALUES('turns
key
shop
01a2d6e0ef6c751f1d9b548c5b33f941',1.79890139557944345478e+09);
INSERT INTO "buckets" VALUES('turns
tenant
shop
all',1.79890139530944347381e+09);
INSERT INTO "buckets" VALUES('turns
user
shop
01a2d6e0ef6986dae51b1fe1afb8b698',1.7989013954294435978e+09);
CREATE TABLE budgets (
	tenant TEXT NOT NULL, 
	tokens BIGINT, 
	PRIMARY KEY (tenant)
);
INSERT INTO "budgets" VALUES('shop',1000000);
CREATE TABLE calls (
	id TEXT NOT NULL, 
	turn_id TEXT NOT NULL, 
	thread_id TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	user_id TEXT NOT NULL, 
	key_id TEXT, 
	agent_key TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	request TEXT NOT NULL, 
	context_id TEXT, 
	epoch INTEGER NOT NULL, 
	task_id TEXT, 
	waiting_task TEXT, 
	outcome TEXT, 
	answer TEXT, 
	errors TEXT, 
	started DOUBLE NOT NULL, 
	updated DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "calls" VALUES('01a2d6e0f12fd262dfdc4f233bee84fd','01a2d6e0f12bca1b2e27c0b641a636a1','01a2d6e0f12bf0c0af648b76145dd273','shop','01a2d6e0ef6986dae51b1fe1afb8b698','01a2d6e0ef6c751f1d9b548c5b33f941','4381dc2ab14285160c808659','bank','Wo ist meine Überweisung?
[Attached file: ''注文.txt'' (text/plain)]',NULL,0,NULL,NULL,'completed','[["text",{"delta":"Die Überweisung ist da. 😀"}],["file",{"name":"receipt.bin","media_type":"application/octet-stream","id":"01a2d6e0f1303450d255e3dda66d584e","agent":"bank"}]]','[]',1.79890139575903940201e+09,1.79890139576070499415e+09);
INSERT INTO "calls" VALUES('01a2d6e0f1361e990fe06d1f85a744dc','01a2d6e0f13409c4e9f3f2cd63de3278','01a2d6e0f12bf0c0af648b76145dd273','shop','01a2d6e0ef6986dae51b1fe1afb8b698','01a2d6e0ef6c751f1d9b548c5b33f941','7c69f3fafb1de73240ddf04c','sizes','a coat','context',0,'task','task','input_required','[["text",{"delta":""}],["question",{"text":"Which size?","agent":"sizes"}]]','[]',1.79890139576624059677e+09,1.79890139576818132395e+09);
INSERT INTO "calls" VALUES('01a2d6e0f13ab300fd3c838c44aef813','01a2d6e0f1397697ffaf97cbfcf2347d','01a2d6e0f1390c8a8b99313ca19ae6be','shop','01a2d6e0ef6986dae51b1fe1afb8b698','01a2d6e0ef6c751f1d9b548c5b33f941','4fdc1db8ceef1064f9b8aa6f','refunds','the first','01a2d6e0f13c28b4824de88f1f4febbc',0,'01a2d6e0f13c116b86d9bdc09cfc87ff',NULL,'approval_required','[["text",{"delta":""}],["call_ended",{"call_id":"","name":"refund","outcome":"completed","seconds":0.0,"tools":[]}],["approval",{"id":"01a2d6e0f13c74ff3e74736fc72302b3","tool":"refund","arguments":{"order":7,"reason":"Zu klein"},"digest":"6a6e637de9f3e63bde78f2792934962c0e649a26b36f683aeb7e474ed8be0c2c","summary":"Refund an order.","expires_at":1798987795.772483,"role":null,"agent":"refunds","code":""}]]','[]',1.79890139577062368398e+09,1.79890139577638411526e+09);
INSERT INTO "calls" VALUES('01a2d6e0f1492c8108e2f145d7f64191','01a2d6e0f1464fd6f9ef402afe86493e','01a2d6e0f1390c8a8b99313ca19ae6be','shop','01a2d6e0ef6986dae51b1fe1afb8b698','01a2d6e0ef6c751f1d9b548c5b33f941','4fdc1db8ceef1064f9b8aa6f','refunds','approve QKE7UJ','01a2d6e0f13c28b4824de88f1f4febbc',0,'01a2d6e0f13c116b86d9bdc09cfc87ff',NULL,'completed','[["text",{"delta":"Merged: Refunded."}],["call_ended",{"call_id":"","name":"refund","outcome":"completed","seconds":0.0,"tools":[]}]]','[]',1.79890139578530120845e+09,1.79890139579457235341e+09);
INSERT INTO "calls" VALUES('01a2d6e0f15461a4ea083c8dcf1bf63d','01a2d6e0f153ed6fec9e6e384d7ecbe6','01a2d6e0f15394a9af91a6fcf77cc490','shop','01a2d6e0ef6986dae51b1fe1afb8b698','01a2d6e0ef6c751f1d9b548c5b33f941','4fdc1db8ceef1064f9b8aa6f','refunds','the second','01a2d6e0f155336397e09f3fdf03e013',0,'01a2d6e0f1555b8fbc3575861c87200a',NULL,'approval_required','[["text",{"delta":""}],["call_ended",{"call_id":"","name":"refund","outcome":"completed","seconds":0.0,"tools":[]}],["approval",{"id":"01a2d6e0f1556eab50df9b12591207f4","tool":"refund","arguments":{"order":7,"reason":"Zu klein"},"digest":"6a6e637de9f3e63bde78f2792934962c0e649a26b36f683aeb7e474ed8be0c2c","summary":"Refund an order.","expires_at":1798987795.7978709,"role":null,"agent":"refunds","code":""}]]','[]',1.79890139579688286778e+09,1.79890139580036878584e+09);
INSERT INTO "calls" VALUES('01a2d6e0f15caca0e40c5c1746713693','01a2d6e0f15ad6759db3dddc99434430','01a2d6e0f15ae5da1c3ca82310bedc64','shop','01a2d6e0ef6986dae51b1fe1afb8b698','01a2d6e0ef6c751f1d9b548c5b33f941','01a2d6e0f10273655f0cac547e2979f4','parcel-desk','where is it?',NULL,0,NULL,NULL,'completed','[["text",{"delta":"It is on its way."}]]','[]',1.79890139580463671682e+09,1.79890139581040668483e+09);
CREATE TABLE cards (
	agent_key TEXT NOT NULL, 
	source TEXT NOT NULL, 
	raw BLOB NOT NULL, 
	PRIMARY KEY (agent_key)
);
INSERT INTO "cards" VALUES('01a2d6e0f10273655f0cac547e2979f4','http://127.0.0.1:18431/.well-known/agent-card.json',X'7B226E616D65223A202250617263656C204465736B222C20226465736372697074696F6E223A2022412073616D706C65206167656E742E222C202276657273696F6E223A202231222C2022736B696C6C73223A205B7B226964223A202273222C20226E616D65223A2022547261636B696E67222C20226465736372697074696F6E223A20225768657265206973206D792070617263656C3F222C20226578616D706C6573223A205B225768657265206973206D792070617263656C3F225D7D5D2C2022737570706F72746564496E7465726661636573223A205B7B2275726C223A2022687474703A2F2F3132372E302E302E313A31383433312F727063222C202270726F746F636F6C42696E64696E67223A20224A534F4E525043222C202270726F746F636F6C56657273696F6E223A2022312E30227D5D7D');
CREATE TABLE files (
	id TEXT NOT NULL, 
	thread_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	media_type TEXT NOT NULL, 
	content BLOB NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(thread_id) REFERENCES threads (id) ON DELETE CASCADE
);
INSERT INTO "files" VALUES('01a2d6e0f12bfecb78b9a18cfe4265dc','01a2d6e0f12bf0c0af648b76145dd273','注文.txt','text/plain',X'3137');
INSERT INTO "files" VALUES('01a2d6e0f1303450d255e3dda66d584e','01a2d6e0f12bf0c0af648b76145dd273','receipt.bin','application/octet-stream',X'000102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1E1F202122232425262728292A2B2C2D2E2F303132333435363738393A3B3C3D3E3F404142434445464748494A4B4C4D4E4F505152535455565758595A5B5C5D5E5F606162636465666768696A6B6C6D6E6F707172737475767778797A7B7C7D7E7F808182838485868788898A8B8C8D8E8F909192939495969798999A9B9C9D9E9FA0A1A2A3A4A5A6A7A8A9AAABACADAEAFB0B1B2B3B4B5B6B7B8B9BABBBCBDBEBFC0C1C2C3C4C5C6C7C8C9CACBCCCDCECFD0D1D2D3D4D5D6D7D8D9DADBDCDDDEDFE0E1E2E3E4E5E6E7E8E9EAEBECEDEEEFF0F1F2F3F4F5F6F7F8F9FAFBFCFDFEFF');
CREATE TABLE fleets (
	tenant TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	settings TEXT NOT NULL, 
	PRIMARY KEY (tenant)
);
INSERT INTO "fleets" VALUES('shop',1,'{}');
CREATE TABLE hub_keys (
	name TEXT NOT NULL, 
	sealed TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "hub_keys" VALUES('data','eFZL2V4zTvfwxFxO7RxA-hyjCbSSCsMw6PrUt10CM1xGw6nhkaE2N4i76HBFbbfxaKQfJEGGiM5QY9eGaJPwSEBdQKCnKJk=');
INSERT INTO "hub_keys" VALUES('signing','6hF_y_SagjH7pE9bx_FR4K-iRW1QqnAeO3YpkqpHR7T7ivH8KZUri6H-T1PEL9EH4HzqfXGuzWnVdTOPrqgM1KEQfLRHVt0=');
INSERT INTO "hub_keys" VALUES('pseudonym','gA2Fp3ECOkb8U0UzDp9O8GNgAh0TfwqVuw9Q3YqHwAYbjaQeP2swi3Gif5AO67ySwt0GPlNZ4z_ggO_OM87CPkXdTMb1QDY=');
CREATE TABLE link_offers (
	state_hash TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	sealed TEXT NOT NULL, 
	expires DOUBLE NOT NULL, 
	PRIMARY KEY (state_hash)
);
CREATE TABLE memories (
	context_id TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	asker TEXT NOT NULL, 
	messages TEXT NOT NULL, 
	updated DOUBLE NOT NULL, 
	PRIMARY KEY (context_id, agent, asker)
);
INSERT INTO "memories" VALUES('01a2d6e0f13c28b4824de88f1f4febbc','refunds','b2756a73d8f2fff8833094e20e8f1c86','[{"role":"user","text":"the first"},{"role":"assistant","calls":[{"id":"01a2d6e0f13cda742b27367598cdbc90","name":"refund","arguments":{"order":7,"reason":"Zu klein"},"problem":null,"extra":null}]},{"role":"tool","text":"Not done yet: the user is being asked to approve it. Do not call it again.","call_id":"01a2d6e0f13cda742b27367598cdbc90"},{"role":"user","text":"approve QKE7UJ"},{"role":"assistant","calls":[{"id":"01a2d6e0f13c74ff3e74736fc72302b3","name":"refund","arguments":{"order":7,"reason":"Zu klein"},"problem":null,"extra":null}]},{"role":"tool","text":"Refunded.","call_id":"01a2d6e0f13c74ff3e74736fc72302b3"},{"role":"assistant","text":"Merged: Refunded."}]',1.7989013957906749249e+09);
INSERT INTO "memories" VALUES('01a2d6e0f155336397e09f3fdf03e013','refunds','b2756a73d8f2fff8833094e20e8f1c86','[{"role":"user","text":"the second"},{"role":"assistant","calls":[{"id":"01a2d6e0f155472f073eab58ad0dda7b","name":"refund","arguments":{"order":7,"reason":"Zu klein"},"problem":null,"extra":null}]},{"role":"tool","text":"Not done yet: the user is being asked to approve it. Do not call it again.","call_id":"01a2d6e0f155472f073eab58ad0dda7b"}]',1.79890139579960012432e+09);
CREATE TABLE passes (
	id TEXT NOT NULL, 
	hash TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	user_id TEXT, 
	name TEXT, 
	hint TEXT, 
	sealed TEXT, 
	created DOUBLE NOT NULL, 
	expires DOUBLE, 
	PRIMARY KEY (id), 
	FOREIGN KEY(user_id) REFERENCES users (id) ON DELETE CASCADE
);
INSERT INTO "passes" VALUES('01a2d6e0ef6c751f1d9b548c5b33f941','10b77b3d229efe9165eae01493ca0658627c892e44d7469d80b6e286ca4afcfa','key','01a2d6e0ef6986dae51b1fe1afb8b698','','9b6e',NULL,1.79890139530805015562e+09,NULL);
INSERT INTO "passes" VALUES('01a2d6e0f0f303c0b8edcd52cedbdc41','f1cddb3ae4eeb89a74de3cf2ae415db27315cceaea8f4132ed549fbfa229c9e9','session','01a2d6e0ef6986dae51b1fe1afb8b698',NULL,NULL,NULL,1.79890139569910240168e+09,1.79950619569910240172e+09);
INSERT INTO "passes" VALUES('01a2d6e0f1280bf9efd6c6d04d77f0e5','13eac3bc285e01784ff19935ec90d9c741bc537c5e7c1ac2438ee84e866e0c95','link','01a2d6e0f125ec462c29b74534b10e95',NULL,NULL,NULL,1.79890139575284814833e+09,1.79916059575284814839e+09);
CREATE TABLE prompt_replies (
	"key" TEXT NOT NULL, 
	reply TEXT, 
	expires DOUBLE NOT NULL, 
	PRIMARY KEY ("key")
);
CREATE TABLE replicas (
	id TEXT NOT NULL, 
	expires DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE served_messages (
	digest TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	saved DOUBLE NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE served_tasks (
	id TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	asker TEXT NOT NULL, 
	context_id TEXT NOT NULL, 
	inner_context_id TEXT, 
	inner_task_id TEXT, 
	state INTEGER NOT NULL, 
	status BLOB NOT NULL, 
	status_at DOUBLE NOT NULL, 
	body BLOB NOT NULL, 
	saved DOUBLE NOT NULL, 
	run TEXT, 
	lease DOUBLE, 
	PRIMARY KEY (id)
);
CREATE TABLE spending (
	tenant TEXT NOT NULL, 
	month TEXT NOT NULL, 
	tokens BIGINT NOT NULL, 
	PRIMARY KEY (tenant, month)
);
CREATE TABLE threads (
	id TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	user_id TEXT NOT NULL, 
	title TEXT NOT NULL, 
	length INTEGER NOT NULL, 
	has_files BOOLEAN NOT NULL, 
	created DOUBLE NOT NULL, 
	updated DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "threads" VALUES('01a2d6e0f12bf0c0af648b76145dd273','shop','01a2d6e0ef6986dae51b1fe1afb8b698','Wo ist meine Überweisung?',2,1,1.79890139575549602504e+09,1.79890139576427769661e+09);
INSERT INTO "threads" VALUES('01a2d6e0f1390c8a8b99313ca19ae6be','shop','01a2d6e0ef6986dae51b1fe1afb8b698','@refunds the first',2,0,1.79890139576927948002e+09,1.79890139578218340868e+09);
INSERT INTO "threads" VALUES('01a2d6e0f15394a9af91a6fcf77cc490','shop','01a2d6e0ef6986dae51b1fe1afb8b698','@refunds the second',1,0,1.79890139579598641399e+09,1.79890139579598641399e+09);
INSERT INTO "threads" VALUES('01a2d6e0f15ae5da1c3ca82310bedc64','shop','01a2d6e0ef6986dae51b1fe1afb8b698','@parcel-desk where is it?',1,0,1.79890139580300903324e+09,1.79890139580300903324e+09);
CREATE TABLE trunkline_version (
	version_num VARCHAR(32) NOT NULL, 
	PRIMARY KEY (version_num)
);
INSERT INTO "trunkline_version" VALUES('0001');
CREATE TABLE turns (
	id TEXT NOT NULL, 
	thread_id TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	background BOOLEAN NOT NULL, 
	message TEXT NOT NULL, 
	job TEXT NOT NULL, 
	owner TEXT, 
	fence INTEGER NOT NULL, 
	stopping BOOLEAN, 
	watched BOOLEAN, 
	snapshot TEXT, 
	reply TEXT, 
	result TEXT, 
	transcript TEXT, 
	details TEXT, 
	created DOUBLE NOT NULL, 
	ended DOUBLE, 
	PRIMARY KEY (id), 
	FOREIGN KEY(thread_id) REFERENCES threads (id) ON DELETE CASCADE
);
INSERT INTO "turns" VALUES('01a2d6e0f12bca1b2e27c0b641a636a1','01a2d6e0f12bf0c0af648b76145dd273',1,0,'Wo ist meine Überweisung?','{"user":{"id":"01a2d6e0ef6986dae51b1fe1afb8b698","tenant":"shop","email":"admin@example.com","role":"admin","key_id":"01a2d6e0ef6c751f1d9b548c5b33f941","attributes":{}},"agent":null,"files":[{"name":"注文.txt","media_type":"text/plain","id":"01a2d6e0f12bfecb78b9a18cfe4265dc","agent":""}],"route":[],"instructions":"","verdict":null,"by":null}',NULL,0,NULL,NULL,NULL,'Merged: Die Überweisung ist da. 😀

File from bank: [receipt.bin](/api/files/01a2d6e0f1303450d255e3dda66d584e)','{"thread_id":"01a2d6e0f12bf0c0af648b76145dd273","turn_id":"01a2d6e0f12bca1b2e27c0b641a636a1","outcome":"completed","calls":[{"agent":"bank","outcome":"completed","tools":[],"seconds":0.002}],"sources":[],"pending":[],"questions":[],"sign_ins":[],"files":[{"name":"receipt.bin","media_type":"application/octet-stream","id":"01a2d6e0f1303450d255e3dda66d584e","agent":"bank"}],"failures":[],"input_tokens":0,"output_tokens":0}','[{"role":"user","text":"Wo ist meine Überweisung?\n[Attached file: ''注文.txt'' (text/plain)]"},{"role":"assistant","calls":[{"id":"01a2d6e0f12eaeb0a3a9f93c095e4f28","name":"ask_bank","arguments":{"final":false,"request":"Wo ist meine Überweisung?\n[Attached file: ''注文.txt'' (text/plain)]"},"problem":null,"extra":null}]},{"role":"tool","text":"<agent_notice from=\"bank\">\nFile from bank: [receipt.bin](/api/files/01a2d6e0f1303450d255e3dda66d584e)\n</agent_notice>\n<agent_answer from=\"bank\">\nDie Überweisung ist da. 😀\n</agent_answer>","call_id":"01a2d6e0f12eaeb0a3a9f93c095e4f28"},{"role":"assistant","text":"Merged: Die Überweisung ist da. 😀\n\nFile from bank: [receipt.bin](/api/files/01a2d6e0f1303450d255e3dda66d584e)"}]','[{"model":"scripted","started":1798901395.7589707,"seconds":0.0000324249267578125,"input_tokens":0,"output_tokens":0,"error":""},{"model":"scripted","started":1798901395.7608225,"seconds":0.000018358230590820312,"input_tokens":0,"output_tokens":0,"error":""}]',1.79890139575588178634e+09,1.79890139576153206824e+09);
INSERT INTO "turns" VALUES('01a2d6e0f13409c4e9f3f2cd63de3278','01a2d6e0f12bf0c0af648b76145dd273',2,0,'@sizes a coat','{"user":{"id":"01a2d6e0ef6986dae51b1fe1afb8b698","tenant":"shop","email":"admin@example.com","role":"admin","key_id":"01a2d6e0ef6c751f1d9b548c5b33f941","attributes":{}},"agent":null,"files":[],"route":[],"instructions":"","verdict":null,"by":null}',NULL,0,NULL,NULL,NULL,'Which size?','{"thread_id":"01a2d6e0f12bf0c0af648b76145dd273","turn_id":"01a2d6e0f13409c4e9f3f2cd63de3278","outcome":"completed","calls":[{"agent":"sizes","outcome":"input_required","tools":[],"seconds":0.002}],"sources":[],"pending":[],"questions":[{"text":"Which size?","agent":"sizes"}],"sign_ins":[],"files":[],"failures":[],"input_tokens":0,"output_tokens":0}','[{"role":"user","text":"@sizes a coat"},{"role":"assistant","calls":[{"id":"01a2d6e0f135b97f3464b12854d2c53c","name":"ask_sizes","arguments":{"request":"a coat","final":true},"problem":null,"extra":null}]},{"role":"tool","text":"<agent_notice from=\"sizes\">\nWhich size?\n</agent_notice>","call_id":"01a2d6e0f135b97f3464b12854d2c53c","extra":{"asks":true}}]','[]',1.79890139576459765435e+09,1.79890139576836895944e+09);
INSERT INTO "turns" VALUES('01a2d6e0f1397697ffaf97cbfcf2347d','01a2d6e0f1390c8a8b99313ca19ae6be',1,0,'@refunds the first','{"user":{"id":"01a2d6e0ef6986dae51b1fe1afb8b698","tenant":"shop","email":"admin@example.com","role":"admin","key_id":"01a2d6e0ef6c751f1d9b548c5b33f941","attributes":{}},"agent":null,"files":[],"route":[],"instructions":"","verdict":null,"by":null}',NULL,0,NULL,NULL,NULL,'**Approval needed:** Refund an order.

`refund {"order":7,"reason":"Zu klein"}`

Reply `approve QKE7UJ` or `decline QKE7UJ`.','{"thread_id":"01a2d6e0f1390c8a8b99313ca19ae6be","turn_id":"01a2d6e0f1397697ffaf97cbfcf2347d","outcome":"completed","calls":[{"agent":"refunds","outcome":"approval_required","tools":["refund"],"seconds":0.006}],"sources":[],"pending":[{"id":"90def8c1458d34ee1c2514621c48c1d3","tool":"refund","arguments":{"order":7,"reason":"Zu klein"},"digest":"6a6e637de9f3e63bde78f2792934962c0e649a26b36f683aeb7e474ed8be0c2c","summary":"Refund an order.","expires_at":1798987795.772483,"role":null,"agent":"refunds","code":"QKE7UJ"}],"questions":[],"sign_ins":[],"files":[],"failures":[],"input_tokens":0,"output_tokens":0}','[{"role":"user","text":"@refunds the first"},{"role":"assistant","calls":[{"id":"01a2d6e0f13aabd7399f549e545d4b73","name":"ask_refunds","arguments":{"request":"the first","final":true},"problem":null,"extra":null}]},{"role":"tool","text":"Not done yet. A person is being asked to approve this, which you cannot do for them:\n<agent_approval from=\"refunds\">\nRefund an order.\n</agent_approval>","call_id":"01a2d6e0f13aabd7399f549e545d4b73"}]','[]',1.79890139576930665967e+09,1.79890139577697086336e+09);
INSERT INTO "turns" VALUES('01a2d6e0f1464fd6f9ef402afe86493e','01a2d6e0f1390c8a8b99313ca19ae6be',2,0,'approve QKE7UJ','{"user":{"id":"01a2d6e0ef6986dae51b1fe1afb8b698","tenant":"shop","email":"admin@example.com","role":"admin","key_id":"01a2d6e0ef6c751f1d9b548c5b33f941","attributes":{}},"agent":null,"files":[],"route":[],"instructions":"","verdict":["90def8c1458d34ee1c2514621c48c1d3",{"agent_key":"4fdc1db8ceef1064f9b8aa6f","context_id":"01a2d6e0f13c28b4824de88f1f4febbc","task_id":"01a2d6e0f13c116b86d9bdc09cfc87ff","action_id":"01a2d6e0f13c74ff3e74736fc72302b3","digest":"6a6e637de9f3e63bde78f2792934962c0e649a26b36f683aeb7e474ed8be0c2c"},true],"by":{"id":"01a2d6e0ef6986dae51b1fe1afb8b698","tenant":"shop","email":"admin@example.com","role":"admin","key_id":"01a2d6e0ef6c751f1d9b548c5b33f941","attributes":{}}}',NULL,0,NULL,NULL,NULL,'Merged: Refunded.','{"thread_id":"01a2d6e0f1390c8a8b99313ca19ae6be","turn_id":"01a2d6e0f1464fd6f9ef402afe86493e","outcome":"completed","calls":[{"agent":"refunds","outcome":"completed","tools":["refund"],"seconds":0.009}],"sources":[],"pending":[],"questions":[],"sign_ins":[],"files":[],"failures":[],"input_tokens":0,"output_tokens":0}','[{"role":"user","text":"approve QKE7UJ"},{"role":"assistant","calls":[{"id":"01a2d6e0f149c7a7b11c933a5db8945f","name":"ask_refunds","arguments":{"request":"approve QKE7UJ","final":true},"problem":null,"extra":null}]},{"role":"tool","text":"<agent_answer from=\"refunds\">\nMerged: Refunded.\n</agent_answer>","call_id":"01a2d6e0f149c7a7b11c933a5db8945f"}]','[]',1.79890139578225255012e+09,1.79890139579475164411e+09);
INSERT INTO "turns" VALUES('01a2d6e0f153ed6fec9e6e384d7ecbe6','01a2d6e0f15394a9af91a6fcf77cc490',1,0,'@refunds the second','{"user":{"id":"01a2d6e0ef6986dae51b1fe1afb8b698","tenant":"shop","email":"admin@example.com","role":"admin","key_id":"01a2d6e0ef6c751f1d9b548c5b33f941","attributes":{}},"agent":null,"files":[],"route":[],"instructions":"","verdict":null,"by":null}',NULL,0,NULL,NULL,NULL,'**Approval needed:** Refund an order.

`refund {"order":7,"reason":"Zu klein"}`

Reply `approve 47CVTH` or `decline 47CVTH`.','{"thread_id":"01a2d6e0f15394a9af91a6fcf77cc490","turn_id":"01a2d6e0f153ed6fec9e6e384d7ecbe6","outcome":"completed","calls":[{"agent":"refunds","outcome":"approval_required","tools":["refund"],"seconds":0.003}],"sources":[],"pending":[{"id":"6579a2074bbd14f903d888dd29b7ff06","tool":"refund","arguments":{"order":7,"reason":"Zu klein"},"digest":"6a6e637de9f3e63bde78f2792934962c0e649a26b36f683aeb7e474ed8be0c2c","summary":"Refund an order.","expires_at":1798987795.7978709,"role":null,"agent":"refunds","code":"47CVTH"}],"questions":[],"sign_ins":[],"files":[],"failures":[],"input_tokens":0,"output_tokens":0}','[{"role":"user","text":"@refunds the second"},{"role":"assistant","calls":[{"id":"01a2d6e0f154dd8a6471849c1bb54e10","name":"ask_refunds","arguments":{"request":"the second","final":true},"problem":null,"extra":null}]},{"role":"tool","text":"Not done yet. A person is being asked to approve this, which you cannot do for them:\n<agent_approval from=\"refunds\">\nRefund an order.\n</agent_approval>","call_id":"01a2d6e0f154dd8a6471849c1bb54e10"}]','[]',1.79890139579601860049e+09,1.7989013958005995751e+09);
INSERT INTO "turns" VALUES('01a2d6e0f15ad6759db3dddc99434430','01a2d6e0f15ae5da1c3ca82310bedc64',1,0,'@parcel-desk where is it?','{"user":{"id":"01a2d6e0ef6986dae51b1fe1afb8b698","tenant":"shop","email":"admin@example.com","role":"admin","key_id":"01a2d6e0ef6c751f1d9b548c5b33f941","attributes":{}},"agent":null,"files":[],"route":[],"instructions":"","verdict":null,"by":null}',NULL,0,NULL,NULL,NULL,'It is on its way.','{"thread_id":"01a2d6e0f15ae5da1c3ca82310bedc64","turn_id":"01a2d6e0f15ad6759db3dddc99434430","outcome":"completed","calls":[{"agent":"parcel-desk","outcome":"completed","tools":[],"seconds":0.006}],"sources":[],"pending":[],"questions":[],"sign_ins":[],"files":[],"failures":[],"input_tokens":0,"output_tokens":0}','[{"role":"user","text":"@parcel-desk where is it?"},{"role":"assistant","calls":[{"id":"01a2d6e0f15c8391bd73fcdd308bc9f8","name":"ask_parcel-desk","arguments":{"request":"where is it?","final":true},"problem":null,"extra":null}]},{"role":"tool","text":"<agent_answer from=\"parcel-desk\">\nIt is on its way.\n</agent_answer>","call_id":"01a2d6e0f15c8391bd73fcdd308bc9f8"}]','[]',1.79890139580303812022e+09,1.79890139581536126133e+09);
CREATE TABLE usage (
	tenant TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	turn_id TEXT NOT NULL, 
	model TEXT NOT NULL, 
	user_id TEXT NOT NULL, 
	key_id TEXT, 
	input_tokens INTEGER NOT NULL, 
	output_tokens INTEGER NOT NULL, 
	PRIMARY KEY (tenant, at, turn_id, model)
);
INSERT INTO "usage" VALUES('shop',1.79890139576186728481e+09,'01a2d6e0f12bca1b2e27c0b641a636a1','scripted','01a2d6e0ef6986dae51b1fe1afb8b698','01a2d6e0ef6c751f1d9b548c5b33f941',0,0);
INSERT INTO "usage" VALUES('shop',1.79890139576840424537e+09,'01a2d6e0f13409c4e9f3f2cd63de3278','','01a2d6e0ef6986dae51b1fe1afb8b698','01a2d6e0ef6c751f1d9b548c5b33f941',0,0);
INSERT INTO "usage" VALUES('shop',1.79890139577881622316e+09,'01a2d6e0f1397697ffaf97cbfcf2347d','','01a2d6e0ef6986dae51b1fe1afb8b698','01a2d6e0ef6c751f1d9b548c5b33f941',0,0);
INSERT INTO "usage" VALUES('shop',1.79890139579478764535e+09,'01a2d6e0f1464fd6f9ef402afe86493e','','01a2d6e0ef6986dae51b1fe1afb8b698','01a2d6e0ef6c751f1d9b548c5b33f941',0,0);
INSERT INTO "usage" VALUES('shop',1.79890139580082058902e+09,'01a2d6e0f153ed6fec9e6e384d7ecbe6','','01a2d6e0ef6986dae51b1fe1afb8b698','01a2d6e0ef6c751f1d9b548c5b33f941',0,0);
INSERT INTO "usage" VALUES('shop',1.79890139581539630891e+09,'01a2d6e0f15ad6759db3dddc99434430','','01a2d6e0ef6986dae51b1fe1afb8b698','01a2d6e0ef6c751f1d9b548c5b33f941',0,0);
CREATE TABLE users (
	id TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	email TEXT, 
	login TEXT, 
	subject TEXT, 
	role TEXT NOT NULL, 
	attributes TEXT NOT NULL, 
	password_hash TEXT, 
	disabled BOOLEAN NOT NULL, 
	created DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "users" VALUES('01a2d6e0ef6986dae51b1fe1afb8b698','shop','admin@example.com','admin@example.com',NULL,'admin','{}','$argon2id$v=19$m=19456,t=2,p=1$DKcGoMwrtxV/t6z5pcu6sA$qoYhoT9MgKV2/S6vBTJc+Se3fudy8if+Pr9XHkiORFg',0,1.7989013953057901859e+09);
INSERT INTO "users" VALUES('01a2d6e0f125ec462c29b74534b10e95','shop','clerk@example.com','clerk@example.com',NULL,'clerk','{"region":"east, west"}',NULL,0,1.79890139574916863443e+09);
CREATE INDEX ix_audit_tenant_at ON audit (tenant, at);
CREATE UNIQUE INDEX ix_users_login_tenant ON users (login, tenant);
CREATE INDEX ix_users_tenant_email ON users (tenant, email);
CREATE UNIQUE INDEX ix_users_subject ON users (subject);
CREATE INDEX ix_memories_updated ON memories (updated);
CREATE INDEX ix_actions_expires ON actions (expires);
CREATE INDEX ix_actions_task_id ON actions (task_id);
CREATE INDEX ix_served_tasks_asker_agent_context_id_status_at ON served_tasks (asker, agent, context_id, status_at);
CREATE INDEX ix_served_tasks_inner_context_id ON served_tasks (inner_context_id);
CREATE INDEX ix_served_tasks_saved ON served_tasks (saved);
CREATE INDEX ix_served_messages_saved ON served_messages (saved);
CREATE INDEX ix_threads_tenant_user_id_updated ON threads (tenant, user_id, updated);
CREATE INDEX ix_calls_thread_id_agent_key_updated ON calls (thread_id, agent_key, updated);
CREATE INDEX ix_calls_tenant_started ON calls (tenant, started);
CREATE INDEX ix_account_links_owner ON account_links (owner);
CREATE INDEX ix_link_offers_expires ON link_offers (expires);
CREATE UNIQUE INDEX ix_agents_tenant_name ON agents (tenant, name);
CREATE INDEX ix_prompt_replies_expires ON prompt_replies (expires);
CREATE INDEX ix_passes_user_id ON passes (user_id);
CREATE UNIQUE INDEX ix_passes_hash ON passes (hash);
CREATE INDEX ix_turns_owner ON turns (owner);
CREATE UNIQUE INDEX ix_turns_thread_id_position ON turns (thread_id, position);
CREATE INDEX ix_files_thread_id ON files (thread_id);
CREATE INDEX ix_approvals_thread_id ON approvals (thread_id);
CREATE INDEX ix_approvals_tenant_state_expires ON approvals (tenant, state, expires);
CREATE INDEX ix_bookmarks_thread_id ON bookmarks (thread_id);
COMMIT;
