import{C as e,Ft as t,H,Ht as C,Kr as l,Lt as a,N,O,Ot as c,T,Tt as u,Ut as d,Vt as f,Xr as p,gn as m,hn as h,hr as g,jn as _,k,xn as y,xt as b}from"./index-BVqQ_RS0.js";import{t as x}from"./Bench-CmqMw_8s.js";import{n,r,t as w}from"./useDocumentDraft-BJ0zl_v9.js";import{i,n as E,r as D,t as s}from"./usePreview-CjVJ4pz7.js";import{t as v}from"./values-kF6eGAHT.js";import{t as A}from"./Review-BUjx5-Zh.js";import{n as j,t as M}from"./ReadOnly-CoM3FsTC.js";import{t as o}from"./SaveBar-DqsGhEKV.js";import{t as P}from"./Snippet-CpL2mGgJ.js";var F=p(l(),1),I=`apiVersion: slipway.dev/v1
kind: Template
metadata:
  name: my-template
spec:
  version: 1
  comment: A namespace for one team, with a quota
  parameters:
    - key: team
      type: string
      title: Team
      description: Also the name of the **namespace**.
      span: 2
      default: shop
    - key: pods
      type: number
      title: Most pods
      span: 2
      min: 1
      default: 20
  groups:
    - name: team
      body: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: {{ .team }}
        ---
        apiVersion: v1
        kind: ResourceQuota
        metadata:
          name: team
          namespace: {{ .team }}
        spec:
          hard:
            pods: {{ .pods | quote }}
`,L=[`spec`,`version`],R=[`spec`,`comment`];function z(e,t){let H=new r(e).with(L,String(t)).with(R,void 0),[,C]=H.linesOf(L);return H.text.split(`
`).toSpliced(C,0,`  comment: ""`).join(`
`)}var B=g();function V(){let{name:e,version:t}=d({from:`/edit/template`}),[C,l]=[b(`template`,e,I,Number(t??0)),u()],a=`template ${e??``} ${t??``}`,[N,c]=[H(`publish`),j(`template`,e)];return B.jsx(T,{title:e?`New version of ${e}`:`New template`,under:e?B.jsx(f,{to:`/templates/$name`,params:{name:e},children:e}):B.jsx(f,{to:`/templates`,children:`Templates`}),children:c?B.jsx(M,{lock:c}):N?B.jsx(k,{query:l,children:t=>B.jsx(k,{query:C,children:H=>B.jsx(S,{id:a,of:e,stored:H,templates:t},a)})}):B.jsx(O,{children:`Writing a template takes the role author.`})})}function S({id:H,of:l,stored:N,templates:O}){let T=Math.max(0,...O.filter(({metadata:e})=>e.name===l).map(({spec:e})=>e.version)),u=l?T+1:void 0,{draft:d,text:f,base:p,lost:m,set:g,setText:j}=function(e,t,H){let C=w(e,t),{text:l,base:a}=F.useMemo(()=>H?function(e,t,H){let C=new r(t),l=C.textAt(L);if(l===String(H))return{text:e,base:t};let a=new r(e);return!a.readable||!C.readable?{text:e,base:t}:{text:a.textAt(L)===l?a.with(L,String(H)).text:e,base:C.with(L,String(H)).text}}(C.text,C.base,H):{text:C.text,base:C.base},[C.text,C.base,H]);return{...C,text:l,base:a,setText:e=>C.set(e,a)}}(H,F.useMemo(()=>u?z(N,u):N,[N,u]),u),M=b(`template`,l,I,T),P=F.useMemo(()=>u&&M.data?z(M.data,u):p,[M.data,u,p]),[R,V]=F.useState({}),[S,W]=F.useState({}),[G,K]=F.useState(),q=C(),J=E(e=>({text:f,values:v(R,e),searches:S}),async({text:e,values:H,searches:C},l)=>{let N={apiVersion:`slipway.dev/v1`,kind:`Cluster`,metadata:{name:`sample`},spec:{template:{name:`draft`,version:1},values:H}};return a(c.POST(`/v1/previews/cluster`,{signal:l,body:{cluster:N,searches:C,draft:await t(e)}}))}),Y=new r(f).textAt([`metadata`,`name`]),X=O.some(({metadata:e,status:t})=>e.name===Y&&t.clusters>0),Z=e=>()=>void t(f).then(t=>K({file:t,publish:e})),Q={what:`${l} v${T}`,base:p,mine:f,theirs:Y===l?P:p};return B.jsxs(B.Fragment,{children:[B.jsx(n,{...Q,onMerge:g}),B.jsxs(`div`,{className:`split`,children:[B.jsx(x,{text:f,onChange:j,schema:`parameters`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1},{label:`Version`,path:[`spec`,`version`],span:1},{label:`What this version changes`,path:[`spec`,`comment`],span:2}],preview:J.answer}),B.jsx(e,{title:`Preview`,children:B.jsx(D,{preview:J,children:e=>B.jsxs(h,{defaultValue:`form`,children:[B.jsxs(h.List,{mb:`md`,children:[B.jsx(h.Tab,{value:`form`,children:`Form`}),B.jsx(h.Tab,{value:`manifests`,children:`Manifests`})]}),B.jsxs(h.Panel,{value:`form`,children:[e.length===0&&B.jsx(_,{c:`dimmed`,children:`There are no fields to show.`}),B.jsx(i,{entries:e,values:R,errors:s(J.answer),onChange:({key:e},t)=>V({...R,[e]:t}),onSearch:(e,t)=>W({...S,[e]:t})})]}),B.jsx(h.Panel,{value:`manifests`,children:B.jsx(U,{preview:J})})]})})})]}),B.jsxs(o,{draft:d,lost:m,children:[B.jsx(y,{variant:`filled`,onClick:Z(!0),children:`Publish…`}),X&&B.jsx(y,{onClick:Z(!1),children:`What would this draft do to the fleet?`})]}),G&&(G.publish?B.jsx(A,{title:`Publish ${Y}`,verb:`Publish`,change:{files:[G.file]},onClose:()=>K(void 0),onStarted:d.discard,onReleased:()=>void q({to:`/templates/$name`,params:{name:Y}}),children:B.jsx(k,{query:M,children:()=>B.jsx(n,{...Q})})}):B.jsx(A,{title:`If all its clusters moved to this draft`,change:{files:[G.file],upgrade:{}},onClose:()=>K(void 0)}))]})}function U({preview:{answer:e,pending:t}}){if(!e)return B.jsx(_,{c:`dimmed`,children:`They appear again once a preview succeeds.`});let H=e.sections?`For a cluster named sample, with the values in the form.`:`They appear once the template has a body, and neither it nor the form has an error.`;return B.jsxs(m,{gap:`xs`,"aria-busy":t,children:[B.jsx(_,{c:`dimmed`,children:t?`Updating… This is from before your latest edit.`:H}),B.jsx(N,{problems:e.problems?.map(e=>({...e,cluster:void 0}))}),e.sections?.map(({name:e,yaml:t})=>B.jsx(P,{label:e,text:`# ${e}
${t}`},e))]})}export{V as TemplateEditor};