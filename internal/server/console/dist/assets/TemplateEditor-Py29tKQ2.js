import{A as e,An as t,Bn as S,D as r,Et as d,F,G,Gt as s,It as c,Nt as l,Qt as u,T,Tn as f,Ut as p,Yt as m,Zt as h,ai as g,j,ti as v,wn as y,wr as b}from"./index-CGNZb6fV.js";import{t as x}from"./Bench-D4Us_JGr.js";import{n,r as C,t as w}from"./useDocumentDraft-D_tESG9H.js";import{i,n as E,r as D,t as O}from"./usePreview-Cf1UMx07.js";import{t as k}from"./values-juFZoBUx.js";import{t as A}from"./Review-mAHjtlHT.js";import{i as _}from"./ManagedBy-BO7H3ch-.js";import{n as M,t as N}from"./ReadOnly-C7lvQwcg.js";import{t as P}from"./SaveBar-Dz9DuHIR.js";import{t as a}from"./Snippet-C1lGT9J6.js";var I=g(v(),1),L=`apiVersion: slipway.dev/v1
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
`,R=[`spec`,`version`],z=[`spec`,`comment`];function B(e,t){let S=new C(e).with(R,String(t)).with(z,void 0),[,r]=S.linesOf(R);return S.text.split(`
`).toSpliced(r,0,`  comment: ""`).join(`
`)}var V=b();function H(){let{name:t,version:S}=u({from:`/edit/template`}),[F,s]=[d(`template`,t,L,Number(S??0)),l()],c=`template ${t??``} ${S??``}`,[T,f]=[G(`publish`),M(`template`,t)];return V.jsxs(r,{title:t?`New version of ${t}`:`New template`,under:t?V.jsx(m,{to:`/templates/$name`,params:{name:t},children:t}):V.jsx(m,{to:`/templates`,children:`Templates`}),children:[V.jsx(_,{kind:`template`,name:t}),f?V.jsx(N,{lock:f}):T?V.jsx(j,{query:s,children:e=>V.jsx(j,{query:F,children:S=>V.jsx(U,{id:c,of:t,stored:S,templates:e},c)})}):V.jsx(e,{children:`Writing a template takes the role author.`})]})}function U({id:e,of:r,stored:F,templates:G}){let l=Math.max(0,...G.filter(({metadata:e})=>e.name===r).map(({spec:e})=>e.version)),u=r?l+1:void 0,{draft:f,text:m,base:g,lost:v,set:b,setText:_}=function(e,t,S){let r=w(e,t),{text:d,base:F}=I.useMemo(()=>S?function(e,t,S){let r=new C(t),d=r.textAt(R);if(d===String(S))return{text:e,base:t};let F=new C(e);return!F.readable||!r.readable?{text:e,base:t}:{text:F.textAt(R)===d?F.with(R,String(S)).text:e,base:r.with(R,String(S)).text}}(r.text,r.base,S):{text:r.text,base:r.base},[r.text,r.base,S]);return{...r,text:d,base:F,setText:e=>r.set(e,F)}}(e,I.useMemo(()=>u?B(F,u):F,[F,u]),u),M=d(`template`,r,L,l),N=I.useMemo(()=>u&&M.data?B(M.data,u):g,[M.data,u,g]),[a,z]=I.useState({}),[H,U]=I.useState({}),[o,K]=I.useState(),q=h(),J=E(e=>({text:m,values:k(a,e),searches:H}),async({text:e,values:t,searches:S},r)=>{let d={apiVersion:`slipway.dev/v1`,kind:`Cluster`,metadata:{name:`sample`},spec:{template:{name:`draft`,version:1},values:t}};return s(c.POST(`/v1/previews/cluster`,{signal:r,body:{cluster:d,searches:S,draft:await p(e)}}))}),Y=new C(m).textAt([`metadata`,`name`]),X=G.some(({metadata:e,status:t})=>e.name===Y&&t.clusters>0),Z=e=>()=>void p(m).then(t=>K({file:t,publish:e})),Q={what:`${r} v${l}`,base:g,mine:m,theirs:Y===r?N:g};return V.jsxs(V.Fragment,{children:[V.jsx(n,{...Q,onMerge:b}),V.jsxs(`div`,{className:`split`,children:[V.jsx(x,{text:m,onChange:_,schema:`parameters`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1},{label:`Version`,path:[`spec`,`version`],span:1},{label:`What this version changes`,path:[`spec`,`comment`],span:2}],preview:J.answer}),V.jsx(T,{title:`Preview`,children:V.jsx(D,{preview:J,children:e=>V.jsxs(y,{defaultValue:`form`,children:[V.jsxs(y.List,{mb:`md`,children:[V.jsx(y.Tab,{value:`form`,children:`Form`}),V.jsx(y.Tab,{value:`manifests`,children:`Manifests`})]}),V.jsxs(y.Panel,{value:`form`,children:[e.length===0&&V.jsx(S,{c:`dimmed`,children:`There are no fields to show.`}),V.jsx(i,{entries:e,values:a,errors:O(J.answer),onChange:({key:e},t)=>z({...a,[e]:t}),onSearch:(e,t)=>U({...H,[e]:t})})]}),V.jsx(y.Panel,{value:`manifests`,children:V.jsx(W,{preview:J})})]})})})]}),V.jsxs(P,{draft:f,lost:v,children:[V.jsx(t,{variant:`filled`,onClick:Z(!0),children:`Publish…`}),X&&V.jsx(t,{onClick:Z(!1),children:`What would this draft do to the fleet?`})]}),o&&(o.publish?V.jsx(A,{title:`Publish ${Y}`,verb:`Publish`,change:{files:[o.file]},onClose:()=>K(void 0),onStarted:f.discard,onReleased:()=>void q({to:`/templates/$name`,params:{name:Y}}),children:V.jsx(j,{query:M,children:()=>V.jsx(n,{...Q})})}):V.jsx(A,{title:`If all its clusters moved to this draft`,change:{files:[o.file],upgrade:{}},onClose:()=>K(void 0)}))]})}function W({preview:{answer:e,pending:t}}){if(!e)return V.jsx(S,{c:`dimmed`,children:`They appear again once a preview succeeds.`});let r=e.sections?`For a cluster named sample, with the values in the form.`:`They appear once the template has a body, and neither it nor the form has an error.`;return V.jsxs(f,{gap:`xs`,"aria-busy":t,children:[V.jsx(S,{c:`dimmed`,children:t?`Updating… This is from before your latest edit.`:r}),V.jsx(F,{problems:e.problems?.map(e=>({...e,cluster:void 0}))}),e.sections?.map(({name:e,yaml:t})=>V.jsx(a,{label:e,text:`# ${e}
${t}`},e))]})}export{H as TemplateEditor};